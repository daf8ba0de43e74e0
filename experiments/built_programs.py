"""Real programs that are built from Debian's source packages, so that they have symbols and any compiler flags.

`apt-get source` needs a `deb-src` line among APT's sources.
"""

import shlex
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from numpy.random import RandomState

from mica_phase.suite import Invocation
from mica_phase.suite.environment import ENVIRONMENT
from mica_phase.suite.generators import biology, media, problems, source_code, text
from mica_phase.suite.inputs import Input, generated
from mica_phase.system.installation import home_folder

FOLDER = home_folder() / "built"


@dataclass(frozen=True)
class Program:
    name: str
    package: str  # empty for the programs of changes.c
    build: str  # a shell command in the package's folder, with $FLAGS and $OUT
    arguments: str  # {} stands for the input
    input: Input | None = None
    flags: str = "-O2"

    def with_flags(self, flags: str) -> "Program":
        return replace(self, flags=flags)

    @property
    def executable(self) -> Path:
        return FOLDER / f"{self.name}{self.flags.replace(' ', '')}"

    @property
    def profile_path(self) -> Path:
        return FOLDER / f"{self.executable.name}-{self._write_input()}.h5"

    def _write_input(self) -> str:
        FOLDER.mkdir(parents=True, exist_ok=True)
        return self.input.write(FOLDER).name if self.input else ""

    def prepare(self) -> Invocation:
        """Builds the program, unless that is done."""
        arguments = shlex.split(self.arguments.replace("{}", self._write_input()))
        if not self.executable.exists():
            variables = {**ENVIRONMENT, "FLAGS": f"-g -w {self.flags}", "OUT": str(self.executable)}
            subprocess.run(self.build, shell=True, cwd=self._source_folder(), env=variables, check=True)
        return Invocation([str(self.executable), *arguments], FOLDER, {**ENVIRONMENT, "PWD": str(FOLDER)}, stdin=None)

    def _source_folder(self) -> Path:
        if not self.package:
            return Path(__file__).parent
        folder = FOLDER / "sources" / self.package
        if not any(folder.glob("*/")):
            folder.mkdir(parents=True, exist_ok=True)
            subprocess.run(["apt-get", "-qq", "source", self.package], cwd=folder, check=True, capture_output=True)
        return next(folder.glob("*/"))


def dense_graph(random: RandomState, nodes: int) -> bytes:
    edges = [(a, b) for a in range(1, nodes + 1) for b in range(1, a) if random.random() < 0.7]
    return "".join([f"p edge {nodes} {len(edges)}\n", *(f"e {a} {b}\n" for a, b in edges)]).encode()


def web_page(random: RandomState, lines: int) -> bytes:
    elements = ("<p>{}</p>", "<ul><li>{}</li></ul>", "<h2>{}</h2>", "<div class='note'><a href='a.html'>{}</a></div>")
    sentences = text.prose(random, lines).decode().splitlines()
    body = "\n".join(elements[random.randint(len(elements))].format(line) for line in sentences if line.strip())
    return f"<!DOCTYPE html><html><head><title>Notes</title></head><body>{body}</body></html>".encode()


_WORD_COUNTS = """
var counts = {}, seed = 1, words = [];
for (var i = 0; i < 35000; i++) {
    seed = seed * 16807 % 2147483647;
    var word = (seed % 9000).toString(36);
    counts[word] = (counts[word] || 0) + 1;
    if (/^[a-m]+[0-9]$/.test(word)) words.push({word: word, at: i});
}
words.sort(function (a, b) { return a.word < b.word ? -1 : a.word > b.word ? 1 : a.at - b.at; });
print(JSON.stringify(words).length, Object.keys(counts).length);
"""
_TABLES = """
local rows = {}
for i = 1, 150000 do rows[i] = {key = tostring(i * 7919 % 100003), value = i % 97} end
table.sort(rows, function(a, b) return a.key < b.key end)
local sum = 0
for _, row in ipairs(rows) do sum = sum + #row.key:rep(2):upper() * row.value end
print(sum)
"""
_LOG = generated(text.server_log, "log", lines=20_000)

# No model was trained on these or on relatives of them, and nothing was tuned on them.
UNTOUCHED = {
    program.name: program
    for program in (
        Program(
            "astyle",
            "astyle",
            "c++ $FLAGS src/*.cpp -o $OUT",
            "--style=allman --dry-run {}",
            generated(source_code.c_program, "c", functions=400),
        ),
        Program(
            "cliquer",
            "cliquer",
            "cc $FLAGS cl.c cliquer.c graph.c reorder.c -o $OUT",
            "-q -q -u {}",
            generated(dense_graph, "graph", nodes=160),
        ),
        Program(
            "gsm",
            "libgsm",
            "cc $FLAGS -Iinc -DSASR -DNeedFunctionPrototypes=1 src/*.c -o $OUT",
            "-c -l {}",
            generated(media.music, "raw", seconds=12),
        ),
        Program(
            "mujs",
            "mujs",
            "cc $FLAGS one.c main.c -lm -o $OUT",
            "{}",
            Input("words.js", lambda _: _WORD_COUNTS.encode()),
        ),
        Program(
            "prodigal",
            "prodigal",
            # training.c holds only tables, and takes many minutes to optimise.
            "cc -c training.c && cc $FLAGS $(ls *.c | grep -v training) training.o -lm -o $OUT",
            "-q -i {}",
            generated(problems.genome, "fa", bases=60_000),
        ),
        Program(
            "tidy",
            "tidy-html5",
            "cc $FLAGS -Iinclude -Isrc src/*.c console/tidy.c -o $OUT",
            "-q -indent {}",
            generated(web_page, "html", lines=15_000),
        ),
        Program(
            "wavpack",
            "wavpack",
            "cc $FLAGS -Iinclude -DPACKAGE_VERSION='\"5.6.0\"' -DVERSION_OS='\"Linux\"' src/*.c "
            "cli/wavpack.c cli/riff.c cli/wave64.c cli/caff.c cli/aiff.c cli/dsdiff.c cli/dsf.c "
            "cli/utils.c cli/md5.c cli/import_id3.c -lm -o $OUT",
            "-q -y -h -x1 {} -o -",
            generated(media.music, "wav", seconds=8),
        ),
        Program(
            "zpaq",
            "zpaq",
            "c++ $FLAGS -Dunix -DNOJIT zpaq.cpp libzpaq.cpp -pthread -o $OUT",
            "add '' {} -method 3 -threads 1",
            generated(text.server_log, "log", lines=12_000),
        ),
    )
}
# The shipped model was trained on these. They served to choose how time is shared out.
TUNING = {
    program.name: program
    for program in (
        Program(
            "bzip2",
            "bzip2",
            "cc $FLAGS blocksort.c huffman.c crctable.c randtable.c compress.c decompress.c bzlib.c bzip2.c -o $OUT",
            "-c {}",
            _LOG,
        ),
        Program(
            "fasttree",
            "fasttree",
            "cc $FLAGS fasttree.c -lm -o $OUT",
            "-quiet -nt {}",
            generated(biology.aligned_genes, "fa", species=30, length=500),
        ),
        Program(
            "lua",
            "lua5.4",
            "echo '#define DEB_HOST_MULTIARCH' > src/lua5.4-deb-multiarch.h && "
            "cc $FLAGS $(ls src/*.c | grep -v luac) -lm -o $OUT",
            "{}",
            Input("tables.lua", lambda _: _TABLES.encode()),
        ),
        Program(
            "mawk",
            "mawk",
            "CFLAGS=$FLAGS ./configure >/dev/null && make -s clean mawk >/dev/null && cp mawk $OUT",
            "'{ for (i = 1; i <= NF; i++) n[$i]++; gsub(/[0-9]+/, \"N\"); m[$0]++ }' {}",
            generated(text.server_log, "log", lines=60_000),
        ),
    )
}
