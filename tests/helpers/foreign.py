"""Builds programs for the instruction sets that QEMU runs."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

from folders import PROGRAMS, ROOT

FOREIGN = ("aarch64", "riscv64")
_FOLDER = tempfile.TemporaryDirectory(prefix="mica-phase-tests-")

# The first register holds `buffer`, which is 1 MiB of zeros that starts a page. That takes two instructions, and
# leaving takes three.
FRAME_INSTRUCTIONS = 5
_FRAMES = {
    "aarch64": ".arch armv9-a+sve2\n_start: adrp x0, buffer; add x0, x0, :lo12:buffer\n{}\n"
    "mov x0, 0; mov x8, 94; svc 0",
    "riscv64": ".option norelax\n_start: lla a0, buffer\n{}\nli a0, 0; li a7, 94; ecall",
}
_FLAGS = {"aarch64": (), "riscv64": ("-march=rv64gcv_zba_zbb",)}


@cache
def cross_build(isa, source, *flags):
    executable = Path(tempfile.mkdtemp(dir=_FOLDER.name), Path(source).stem)
    command = [f"{isa}-linux-gnu-gcc", "-O2", f"-I{ROOT}/pintool/include", PROGRAMS / source, *flags, "-o", executable]
    subprocess.run(command, check=True)
    return executable


@cache
def cross_assemble(isa, body):
    source = Path(tempfile.mkdtemp(dir=_FOLDER.name), "program.s")
    source.write_text(f".globl _start\n{_FRAMES[isa].format(body)}\n.bss\n.balign 4096\nbuffer: .skip 1 << 20\n")
    return cross_build(isa, source, "-nostdlib", "-static", *_FLAGS[isa])
