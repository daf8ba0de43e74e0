"""Our reader of ELF headers, against pyelftools and on damaged files."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from foreign import cross_build
from hypothesis import given, settings
from hypothesis import strategies as st

from mica_phase.system import elf, symbols
from mica_phase.system.digest import digest

TRUE = Path(shutil.which("true"))
LIBC = Path(next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libc.so" in line))


@pytest.mark.parametrize("name", ["true", "libc", "python", "aarch64"])
def test_headers_are_those_that_pyelftools_reads(name):
    of_host = {"true": TRUE, "libc": LIBC, "python": Path(sys.executable)}
    path = of_host.get(name) or cross_build(name, "portable.c", "-lm")
    ours = elf.ElfFile(path)
    with path.open("rb") as file:
        theirs = ELFFile(file)
        assert {name: (each.address, each.offset, each.size) for name, each in ours.sections.items()} == {
            each.name: (each["sh_addr"], each["sh_offset"], each["sh_size"]) for each in theirs.iter_sections()
        }
        assert [each[1:] for each in ours.segments(elf.LOAD)] == [
            (each["p_offset"], each["p_vaddr"], each["p_filesz"]) for each in theirs.iter_segments("PT_LOAD")
        ]
        assert elf.loader_of(path) == next(theirs.iter_segments("PT_INTERP")).get_interp_name()
        (note,) = theirs.get_section_by_name(".note.gnu.build-id").iter_notes()
        assert symbols._build_id(ours) == note["n_desc"]


def test_only_defined_symbols_are_found():
    assert elf.defined_symbols(LIBC, ["abort", "bort", "no_such_function"]) == {"abort"}
    assert elf.defined_symbols(TRUE, ["abort", "__libc_start_main"]) == set()
    with LIBC.open("rb") as file:
        theirs = ELFFile(file)
        (symbol,) = theirs.get_section_by_name(".dynsym").get_symbol_by_name("abort")
        assert [elf.exported_symbol_offset(LIBC, "abort")] == list(theirs.address_offsets(symbol["st_value"]))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_file_raises_nothing(tmp_path_factory, random):
    content = bytearray(TRUE.read_bytes())
    for _ in range(random.randrange(1, 40)):  # the headers are at both ends
        content[random.choice([random.randrange(1000), -1 - random.randrange(2200)])] = random.choice([0, 127, 255])
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content[: random.choice([None, None, random.randrange(len(content))])])

    assert len(elf.section_bytes(path, ".text")) <= len(content)
    assert elf.has_section(path, ".no-such-section") is False
    assert elf.defined_symbols(path, ["no_such_function"]) == set()
    assert elf.exported_symbol_offset(path, "no_such_function") is None
    assert isinstance(elf.loader_of(path), str | None)
    found = symbols.find_symbols(str(path), digest(path), np.arange(0, 30_000, 1000))
    assert found is None or len(found.indexes) == 30
