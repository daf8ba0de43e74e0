"""Chooses the decoder, and the numbers of system calls, for the instruction set that an event stream names."""

from collections.abc import Callable

from mica_phase.base.errors import MicaPhaseError
from mica_phase.schema.settings import Settings
from mica_phase.system.architectures import X86_64
from mica_phase.system.native import core

from .decoded import Decoder
from .x86_64 import decode as x86_64
from .x86_64.system_call_kinds import SYSTEM_CALL_KINDS

# For each instruction set, the function that makes its decoder.
DECODERS: dict[str, Callable[[Settings], Decoder]] = {
    X86_64: x86_64.make_decoder,
}
_SYSTEM_CALLS = {
    X86_64: SYSTEM_CALL_KINDS,
}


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
