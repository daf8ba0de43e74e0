"""Chooses the decoder, and the numbers of system calls, for the instruction set that an event stream names."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.registry import Registry
from mica_phase.schema.settings import Settings
from mica_phase.system.architectures import AARCH64, RISCV64, X86_64
from mica_phase.system.native import core

from . import generic_linux
from .decoded import Decoder
from .x86_64 import decode as x86_64
from .x86_64 import spin_loops
from .x86_64.system_call_kinds import SYSTEM_CALL_KINDS

if TYPE_CHECKING:
    from .assembly import TextDecoder

# They are imported on first use, since Capstone is slow to load.
_TEXT_DECODERS: "Registry[TextDecoder]" = Registry(
    __package__, {AARCH64: "aarch64.decode:DECODER", RISCV64: "riscv64.decode:DECODER"}
)


def _make_text_decoder(isa: str, settings: Settings) -> Decoder:
    return partial(_TEXT_DECODERS[isa].decode, mica_definitions=settings.definitions == "mica")


# For each instruction set, the function that makes its decoder.
DECODERS: dict[str, Callable[[Settings], Decoder]] = {
    X86_64: x86_64.make_decoder,
    **{isa: partial(_make_text_decoder, isa) for isa in _TEXT_DECODERS},
}
_SYSTEM_CALLS = {X86_64: SYSTEM_CALL_KINDS, **dict.fromkeys(_TEXT_DECODERS, generic_linux.SYSTEM_CALL_KINDS)}
# The encodings of the hints by which a thread says that it spins.
_PAUSES = {X86_64: spin_loops.PAUSE, AARCH64: bytes.fromhex("3f2003d5"), RISCV64: bytes.fromhex("0f000001")}


class SpinLoops(NamedTuple):
    pause: bytes
    is_spinning: Callable[[bytes, int], bool]  # given a file's content, and the offset of an instruction in it


def find_decoder(isa: str, settings: Settings) -> Decoder:
    """Returns a decoder of the instruction set `isa`, which follows the definitions and groups of `settings`."""
    if isa not in DECODERS:
        known = " or ".join(DECODERS)
        raise MicaPhaseError(
            f"the program runs {isa} code, which this mica-phase cannot decode; profile a build for {known}"
        )
    return DECODERS[isa](settings)


def find_call_kinds(isa: str) -> list[int]:
    """Returns the kind of each system call by its number, as an index into `core.CALL_KINDS`."""
    kinds = {
        number: core.CALL_KINDS.index(kind)
        for kind, calls in _SYSTEM_CALLS.get(isa, {}).items()
        for number in calls.values()
    }
    other = core.CALL_KINDS.index("other")
    return [kinds.get(number, other) for number in range(max(kinds, default=0) + 1)]


def find_spin_loops(isa: str) -> SpinLoops:
    """Returns what tells the loops in which a thread waits for another."""
    if isa == X86_64:
        return SpinLoops(_PAUSES[isa], spin_loops.is_spinning)
    from .polling_loops import is_spinning

    return SpinLoops(_PAUSES[isa], partial(is_spinning, _TEXT_DECODERS[isa]))
