"""The kind and the traits of an x86-64 instruction."""

import re
from collections.abc import Sequence
from functools import cache

import iced_x86 as iced
from iced_x86 import EncodingKind, FlowControl, OpKind

from mica_phase.isa.decoded import TRAIT

MNEMONIC = {value: name.lower() for name, value in vars(iced.Mnemonic).items() if name.isupper()}

# The first pattern that matches the whole mnemonic gives the kind.
_KIND_PATTERNS = {
    "system": r"sys.*|int.?|into|cpuid|rd(tsc|tscp|pmc|pid|rand|seed|pkru|[fg]sbase)|wr.*|[lms]fence|f?x(save|rstor).*"
    r"|x(getbv|begin|end|abort|test)|cl(flush.*|wb|zero)|hlt|ud.|v?(ld|st)mxcsr|serialize",
    "nop": r"f?nop|reservednop|pause|endbr..|prefetch.*|rdssp.|wait",
    "stack": r"push.*|pop|popf.?|enter|leave",
    "multiply": r"i?mul|mulx",
    "divide": r"i?div",
    "shift": r"(sh[lr]|sa[lr]|ro[lr]|rc[lr])[dx]?",
    "move": r"mov|mov[sz]x|movsxd|movbe|movnti|cmov.*|xchg|xlatb|v?mov(ss|sd|d|q)",
    "float": r"f.*|(?!v?p|vbroadcast).*s[sdh]|v?cvt.*s[sdi]",
    "vector": r"vzero.*|emms",
}
_VECTOR_FLOAT = re.compile(r"v?(add|sub|mul|div|sqrt|rsqrt|rcp|min|max|cmp|round|dp|hadd|hsub|fn?m).*p[sdh]|v?cvt.*")
_TRANSCENDENTAL = re.compile(r"f(sin|cos|sincos|ptan|patan|yl2x.*|2xm1)")
_FLOAT_DIVIDE = re.compile(rf"v?(div|sqrt)[sp][sdh]|fi?div.*|f(sqrt|prem1?)|{_TRANSCENDENTAL.pattern}")
_SERIALIZING = re.compile(r"[lm]fence|serialize|cpuid|rdtscp?")

# An instruction with one of these flows is of the kind "control", and has these traits.
_TRAITS_OF_FLOW = {
    FlowControl.UNCONDITIONAL_BRANCH: 0,
    FlowControl.CONDITIONAL_BRANCH: TRAIT["conditional"],
    FlowControl.INDIRECT_BRANCH: TRAIT["indirect"],
    FlowControl.CALL: TRAIT["call"],
    FlowControl.INDIRECT_CALL: TRAIT["call"] | TRAIT["indirect"],
    FlowControl.RETURN: TRAIT["return"],
}


def kind_of(instruction: iced.Instruction, name: str, *, uses_vector_register: bool) -> str:
    """Returns the name of the instruction's kind. `name` is its mnemonic."""
    if instruction.is_string_instruction:
        return "string"
    kind = _kind_of_mnemonic(name)
    if kind != "system" and instruction.flow_control in _TRAITS_OF_FLOW:  # to iced, a system call is a call too
        return "control"
    if kind is not None:
        return kind
    return "vector" if uses_vector_register else "integer"


def traits_of(instruction: iced.Instruction, name: str, kind: str, operand_kinds: Sequence[int]) -> int:
    """Returns the traits that follow from the instruction's mnemonic, prefixes and kinds of operand."""
    traits = _traits_of_mnemonic(name, kind)
    if kind == "control":
        traits |= _TRAITS_OF_FLOW[instruction.flow_control]
    if kind == "string" and (instruction.has_rep_prefix or instruction.has_repne_prefix):
        traits |= TRAIT["repeats"]
    exchanges_with_memory = name == "xchg" and OpKind.MEMORY in operand_kinds  # which locks without a prefix
    if instruction.has_lock_prefix or exchanges_with_memory:
        traits |= TRAIT["atomic"]
    if operand_kinds == [OpKind.REGISTER, OpKind.REGISTER] and name.startswith(("mov", "vmov")):
        traits |= TRAIT["register_move"]
    if instruction.encoding == EncodingKind.EVEX or name.startswith("k"):  # only those on mask registers start so
        traits |= TRAIT["avx512"]
    return traits


@cache
def _kind_of_mnemonic(name: str) -> str | None:
    for kind, pattern in _KIND_PATTERNS.items():
        if re.fullmatch(pattern, name):
            return kind
    return None


@cache
def _traits_of_mnemonic(name: str, kind: str) -> int:
    traits = 0
    if name in ("syscall", "sysenter"):
        traits |= TRAIT["syscall"]
    if kind == "divide":
        traits |= TRAIT["may_trap"]
    if name == "cpuid":
        traits |= TRAIT["asks_cpu"]
    if _FLOAT_DIVIDE.fullmatch(name):
        traits |= TRAIT["float_divide"]
    if _TRANSCENDENTAL.fullmatch(name):
        traits |= TRAIT["transcendental"]
    if _SERIALIZING.fullmatch(name):
        traits |= TRAIT["serializing"]
    if name == "pause":
        traits |= TRAIT["pause"]
    if kind == "float" and name.startswith("f"):
        traits |= TRAIT["x87"]
    if kind == "vector" and _VECTOR_FLOAT.fullmatch(name):
        traits |= TRAIT["vector_float"]
    return traits
