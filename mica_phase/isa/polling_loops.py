"""Recognises the code in which a thread spins, on the instruction sets that are decoded from their assembly."""

from .assembly import TextDecoder
from .decoded import KIND, TRAIT, Decoded

_LONGEST_LOOP = 64  # bytes
_LEAVES_LOOP = TRAIT["call"] | TRAIT["return"] | TRAIT["indirect"] | TRAIT["syscall"]


def is_spinning(decoder: TextDecoder, code: bytes, offset: int) -> bool:
    """Says whether the instruction at an offset of `code` is in a short loop that waits for another thread.

    Such a loop stores nothing. It has a hint to pause, or all its loads read the same places in every round.
    """
    loop = _loop_around(decoder, code, offset)
    if any(each.traits & _LEAVES_LOOP or (each.store_sizes and not each.traits & TRAIT["atomic"]) for each in loop):
        return False
    if any(each.traits & TRAIT["pause"] for each in loop):
        return True
    written = {register for each in loop for register in each.writes}
    loads = [each for each in loop if each.load_sizes]
    has_fixed_addresses = all(written.isdisjoint(load.reads[: load.address_reads]) for load in loads)
    return bool(loads) and has_fixed_addresses and not any(each.store_sizes for each in loop) and _tests_a_load(loop)


def _loop_around(decoder: TextDecoder, code: bytes, offset: int) -> list[Decoded]:
    """Returns the innermost short loop that holds an instruction, or no instructions."""
    for instruction in decoder.disassemble(code[offset : offset + _LONGEST_LOOP], offset):
        end = instruction.address + instruction.size
        decoded = decoder.decode(code[instruction.address : end])
        if decoded.kind != KIND["control"]:
            continue
        if decoded.traits & _LEAVES_LOOP:
            break
        start = int(instruction.operands.split()[-1], 0)
        if end - _LONGEST_LOOP <= start <= offset:
            loop = decoder.disassemble(code[start:end], start)
            return [decoder.decode(code[each.address : each.address + each.size]) for each in loop]
        if not decoded.traits & TRAIT["conditional"]:
            break
    return []


def _tests_a_load(loop: list[Decoded]) -> bool:
    """Says whether a branch depends on what was loaded, and on nothing that the last round has changed."""
    changing = {register for each in loop for register in each.writes}
    loaded: set[int] = set()
    for each in loop * 2:  # the load may come after the branch
        reads, writes = set(each.reads), set(each.writes)
        is_steady = not reads & changing
        from_load = is_steady and bool(each.load_sizes or reads & loaded)
        if from_load and each.traits & TRAIT["conditional"]:
            return True
        changing = changing - writes if is_steady else changing | writes
        loaded = loaded | writes if from_load else loaded - writes
    return False
