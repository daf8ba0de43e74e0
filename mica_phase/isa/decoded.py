"""What a decoder says of an instruction, in terms that hold for every instruction set."""

from collections.abc import Callable
from typing import NamedTuple

from mica_phase.system.native import core

# Every instruction has exactly one kind, and any number of traits. pintool/analyses/instruction_classes.h lists them.
KIND = {name: index for index, name in enumerate(core.KINDS)}
TRAIT = core.TRAITS  # the bit of each, as a mask


class Decoded(NamedTuple):
    """One encoding. pintool/bridge/bridge.cpp reads the fields in this order.

    A decoder numbers its registers as it likes, from 0 up to `core.FLAGS_REGISTER`, which stands for the flags.
    """

    kind: int  # a value of KIND
    traits: int  # values of TRAIT, joined with |
    register_operands: int  # explicit ones only
    reads: list[int]
    writes: list[int]
    load_sizes: list[int]  # in bytes; 0 means as large as the front end saw
    store_sizes: list[int]
    address_reads: int = 0  # so many of `reads`, at the front, make up addresses
    groups: int = 0  # a bit for each of the user's instruction groups
    call_number_register: int = 0  # of a system call: the register that says which call it is
    writes_back: bool = False  # the first of `reads` is also the last of `writes`: a base address that moves on


Decoder = Callable[[bytes], Decoded]
