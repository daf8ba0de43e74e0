"""Sweeps of the synthetic kernels in pintool/kernels. A sweep runs its phases one after the other.

A phase is written KERNEL:LEVEL[:KIB], where KIB is the size of its data or code. Kernels that are joined by `+` take
turns within one phase. The source of each kernel says what its level means.
"""

import glob

from mica_phase.system.installation import built_folder

from .workload import Workload

# Three intervals of the default length.
_PHASE_INSTRUCTIONS = 30_000_000

# Sizes are in KiB.
_MIB = 1024
_CACHE_SIZES = (16, 64, 256, _MIB, 4 * _MIB)
_MEMORY_SIZES = (16 * _MIB, 64 * _MIB, 256 * _MIB)

# Added to the level of `divide_chains`, it makes the kernel divide floats instead of integers.
_OF_FLOATS = 100


def _sweep(name: str, *phases: str, quick: bool = False) -> Workload:
    return Workload(
        name=f"kernel-{name}",
        family="kernels",
        package="",
        quick=quick,
        program=glob.escape(str(built_folder() / "mica-phase-kernels")),
        arguments=(str(_PHASE_INSTRUCTIONS), *phases),
    )


def _chase(size: int, *, chains: int = 1, padding: int = 0) -> str:
    """Returns a phase that follows independent chains of pointers, with `padding` rounds of arithmetic between."""
    return f"chase:{100 * chains + padding}:{size}"


KERNELS = (
    _sweep(
        "chase",
        *(_chase(size) for size in (16, 64, 256, _MIB)),
        *(_chase(size, padding=4) for size in (2 * _MIB, 8 * _MIB)),
        *(_chase(size, padding=30) for size in (*_MEMORY_SIZES, 512 * _MIB)),
        quick=True,
    ),
    _sweep(
        "parallelism",
        *(_chase(2 * _MIB, chains=chains) for chains in (1, 2, 4, 8)),
        *(_chase(128 * _MIB, chains=chains, padding=12 * chains) for chains in (1, 2, 3, 4, 6, 8)),
    ),
    _sweep(
        "gather",
        *(f"gather:0:{size}" for size in (*_CACHE_SIZES, *_MEMORY_SIZES)),
        *(f"gather:{padding}:{256 * _MIB}" for padding in (3, 12)),
        quick=True,
    ),
    _sweep(
        "scatter",
        *(f"scatter:0:{size}" for size in (*_CACHE_SIZES, *_MEMORY_SIZES)),
        *(f"scatter:{padding}:{256 * _MIB}" for padding in (3, 12)),
    ),
    _sweep(
        "stream",
        *(
            f"stream_{access}:{stride}:{size}"
            for access in ("loads", "stores")
            for stride, size in ((8, 16), (64, 256), (64, 8 * _MIB), (8, 256 * _MIB), (64, 256 * _MIB))
        ),
    ),
    _sweep(
        "pages",
        *(f"page_stride:1:{size}" for size in (64, 512, 4 * _MIB, *_MEMORY_SIZES)),
        *(f"page_stride:6:{size}" for size in (4 * _MIB, *_MEMORY_SIZES)),
    ),
    _sweep(
        "branches",
        *(f"branches:{taken}" for taken in (0, 8, 32, 96, 256, 512, 960)),
        *(f"periodic_branches:{period}" for period in (8, 128, 2048, 32768)),
        quick=True,
    ),
    _sweep("indirect", *(f"indirect_calls:{detours}" for detours in (0, 8, 32, 64, 128, 256, 512, 1024))),
    _sweep("system", *(f"system_calls:{gap}" for gap in (200, 400, 800, 1600, 3200, 6400, 12800, 25600))),
    _sweep(
        "integer",
        *(f"add_chains:{chains}" for chains in (1, 2, 3, 4, 8)),
        *(f"multiply_chains:{chains}" for chains in (1, 2, 4)),
        *(f"divide_chains:{chains}" for chains in (1, 4)),
    ),
    _sweep(
        "float",
        *(f"float_chains:{chains}" for chains in (1, 2, 3, 4, 8)),
        *(f"divide_chains:{_OF_FLOATS + chains}" for chains in (1, 2, 8)),
    ),
    _sweep(
        "code",
        *(f"straight_code:0:{size}" for size in (8, 64, 512, 4 * _MIB)),
        *(f"scattered_code:0:{size}" for size in (16, 32, 128, 256, _MIB, 4 * _MIB)),
    ),
    _sweep("vectors", *(f"vectors:{bits}:{size}" for size in (16, _MIB, 64 * _MIB) for bits in (32, 128, 256))),
    _sweep(
        "mixes",
        *(
            f"{memory}+{other}"
            for memory in (_chase(512, chains=2), f"gather:2:{32 * _MIB}", f"stream_stores:16:{64 * _MIB}")
            for other in ("branches:200", "float_chains:2+indirect_calls:100", "scattered_code:0:256+add_chains:3")
        ),
    ),
    _sweep(
        "aligned-columns",
        *(f"columns:{row}:{size}" for row in (512, 2048, 4096) for size in (128, 2 * _MIB, 16 * _MIB)),
    ),
    _sweep(
        "columns",
        *(f"columns:{row}:{size}" for row in (584, 3000, 9000) for size in (512, 8 * _MIB, 32 * _MIB)),
    ),
    _sweep(
        "column-copies",
        *(f"column_copies:{row}:{size}" for row in (3072, 4096, 7000) for size in (_MIB, 8 * _MIB, 64 * _MIB)),
    ),
    _sweep(
        "long-columns",
        *(
            f"{kernel}:{row}:{size * _MIB}"
            for kernel in ("columns", "column_copies")
            for row, size in ((4400, 8), (11000, 16), (11000, 64), (26000, 32), (26000, 128))
        ),
    ),
    _sweep(
        "transposes",
        *(f"transposes:{row}:{size}" for row in (4096, 6000) for size in (2 * _MIB, 32 * _MIB)),
        *(f"column_{access}:{row}:{4 * _MIB}" for access in ("loads", "stores") for row in (1024, 8192)),
    ),
    _sweep(
        "slow",
        *(f"{kernel}:{gap}" for kernel in ("fences", "pauses", "sines") for gap in (20, 200)),
        *("time_stamps:60", "logarithms:60", "cpu_times:1000"),
    ),
    _sweep(
        "strings",
        *(
            f"string_{what}:{length}:{size}"
            for what in ("fills", "copies")
            for length, size in ((256, 16), (4096, 16), (32768, 256), (32768, 8 * _MIB))
        ),
    ),
    _sweep(
        "files",
        *(f"{kernel}:{size}" for kernel in ("read_file", "write_file") for size in (64, 4096, 65536)),
        *("look_ups:1000", "new_files:20000", "listings:15000", "polls:500"),
    ),
    _sweep("transfers", *(f"{kernel}:{size}" for kernel in ("pipes", "sockets") for size in (16, 512, 4096, 32768))),
    _sweep("opens", *(f"opens:{gap}" for gap in (1000, 4000))),
    _sweep("connections", *(f"connections:{gap}" for gap in (15000, 60000))),
    _sweep(
        "faults",
        *(f"write_new_pages:{pages}" for pages in (1, 16, 1024)),
        *(f"{kernel}:256" for kernel in ("read_new_pages", "update_new_pages")),
        *(f"read_file_pages:{pages}" for pages in (16, 4096)),
        "write_huge_pages:4096",
    ),
)
