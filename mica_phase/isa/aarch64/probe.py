"""The program by which the QEMU front end finds the registers: see pintool/qemu/hidden_accesses.c."""

import struct

_INSTRUCTIONS = (
    0xD28B4B41,  # mov x1, #0x5a5a
    0xF2AB4B41,  # movk x1, #0x5a5a, lsl #16
    0xAA018021,  # orr x1, x1, x1, lsl #32
    0xD53B00E3,  # mrs x3, dczid_el0
    0xD5380402,  # mrs x2, id_aa64pfr0_el1
    0xB6000062,  # tbz x2, #32, 1f, unless the CPU has SVE
    0x05E03820,  # mov z0.d, x1
    0x2518E3E1,  # ptrue p1.b
    0x14000001,  # 1: b 2f, which ends the block
    0xD2800000,  # 2: mov x0, #0
    0xD2800BC8,  # mov x8, #94, which is exit_group
    0xD4000001,  # svc #0
)
_ADDRESS = 0x400000
_FILE_HEADER, _SEGMENT_HEADER = struct.Struct("<16sHHIQQQIHHHHHH"), struct.Struct("<IIQQQQQQ")
_EXECUTABLE, _AARCH64, _LOADED, _READ_AND_EXECUTE = 2, 183, 1, 5


def probe_executable() -> bytes:
    """Returns the program as an ELF file. It is put together here, since users need have no assembler for AArch64."""
    code = struct.pack(f"<{len(_INSTRUCTIONS)}I", *_INSTRUCTIONS)
    headers = _FILE_HEADER.size + _SEGMENT_HEADER.size
    size = headers + len(code)
    identity = b"\x7fELF\x02\x01\x01"  # 64 bits, little-endian, version 1
    places = (_ADDRESS + headers, _FILE_HEADER.size, 0)  # of the entry, the segments' headers and the sections'
    sizes = (_FILE_HEADER.size, _SEGMENT_HEADER.size, 1, 0, 0, 0)
    file_header = _FILE_HEADER.pack(identity, _EXECUTABLE, _AARCH64, 1, *places, 0, *sizes)
    return (
        file_header + _SEGMENT_HEADER.pack(_LOADED, _READ_AND_EXECUTE, 0, _ADDRESS, _ADDRESS, size, size, 4096) + code
    )
