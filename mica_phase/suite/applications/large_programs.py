"""Compilers, analysers, solvers and renderers, with megabytes of code."""

from ..generators import documents, languages, problems, source_code
from ..inputs import built, converted, generated, script, shell
from ..workload import Family

_LLVM = Family("llvm", "clang")
_JOB_SHOP = converted(  # without the one command that only Z3 has
    generated(problems.job_shop, "smt2", jobs=8, machines=8, deadline=200),
    "smt2",
    "sed s/check-sat-using.smt/check-sat/",
)
_SCAN = built(
    "scan.pgm", 'pdftoppm -gray -r 150 -H 200 {} > "$OUT"', generated(documents.pdf, "pdf", pages=1, curves=0)
)
_JOURNAL = built(
    "journal",
    r"""awk -F, 'NR > 1 { print "2020/01/01 Sale\n  Customers:" $1 "  $" $4 "\n  Income" }' {} > "$OUT" """,
    generated(documents.sales, "csv", rows=15_000),
)

LARGE_PROGRAMS = (
    _LLVM.workload("clang", "clang -O2 -w -S -o - {}", generated(source_code.c_program, "c", functions=20)),
    _LLVM.workload(
        "rustc",
        "rustc --crate-name work --crate-type lib --emit asm -o rustc.s {}",
        generated(languages.rust_program, "rs", units=25),
        package="rustc",
    ),
    Family("cppcheck", "cppcheck").workload(
        "cppcheck", "cppcheck -q {}", generated(source_code.c_program, "c", functions=35)
    ),
    Family("doxygen", "doxygen").workload(
        "doxygen",
        "doxygen {}",
        built(
            "Doxyfile",
            '{ echo INPUT={}; cat {}; } > "$OUT"',
            generated(languages.java_program, "java", units=400),
            script("doxygen.conf"),
        ),
        reset=shell("rm -rf doxygen.out"),
    ),
    Family("protobuf", "protobuf-compiler").workload(
        "protoc", "protoc --cpp_out=protoc.zip {}", generated(languages.protocol_messages, "proto", units=150)
    ),
    Family("cmake", "cmake").workload("cmake", "cmake -P {}", script("versions.cmake")),
    Family("verilator", "verilator").workload(
        "verilator",
        "verilator_bin --cc -Wno-fatal -Wno-lint --prefix V --Mdir verilator.out {}",
        generated(languages.verilog_pipeline, "v", units=250),
        reset=shell("rm -rf verilator.out"),
    ),
    Family("icarus", "iverilog").workload(
        "vvp",
        "vvp {}",
        built(
            "bench.vvp",
            'iverilog -o "$OUT" {} {}',
            generated(languages.verilog_pipeline, "v", units=100),
            script("bench.v"),
        ),
    ),
    Family("abc", "berkeley-abc").workload(
        "abc", "berkeley-abc -q 'gen -m -N 14 abc.blif; read abc.blif; strash; dc2; dch; if -K 6; print_stats'"
    ),
    Family("cvc5", "cvc5").workload("cvc5", "cvc5 -q --rlimit-per=30000 {}", _JOB_SHOP),
    Family("coin", "coinor-cbc").workload(
        "cbc", "cbc {} -dualSimplex", generated(problems.packing_program, "lp", variables=2_000, constraints=1_250)
    ),
    Family("singular", "singular-ui singular-data").workload(
        "singular", "Singular -q --no-rc {}", script("basis.sing"), is_long=True
    ),
    Family("stockfish", "stockfish").workload("stockfish", "stockfish bench 16 1 7"),
    Family("povray", "povray").workload("povray", "povray {} -D -F -V +WT2 +W48 +H36 +A0.3", script("glass.pov")),
    Family("poppler", "poppler-utils").workload(
        "pdftoppm", "pdftoppm -r 120 {}", generated(documents.pdf, "pdf", pages=6, curves=40)
    ),
    Family("tesseract", "tesseract-ocr tesseract-ocr-eng poppler-utils").workload(
        "tesseract", "tesseract {} - --dpi 150", _SCAN, env={"OMP_THREAD_LIMIT": "1"}, needs=("pdftoppm",)
    ),
    Family("gmsh", "gmsh").workload("gmsh", "gmsh -3 -v 0 -nt 1 -o gmsh.msh {}", script("plate.geo")),
    Family("ctags", "universal-ctags").workload(
        "ctags", "ctags-universal --sort=no -f - {}", generated(languages.java_program, "java", units=4_000)
    ),
    Family("mupdf", "mupdf-tools").workload(
        "mutool", "mutool draw -q -r 150 -F ppm -o - {}", generated(documents.pdf, "pdf", pages=6, curves=40)
    ),
    Family("clingo", "gringo").workload("clingo", "sh -c 'clingo -q $0; test $? = 10' {}", script("queens.lp")),
    Family("eprover", "eprover").workload("eprover", "eprover -s {}", script("rings.p")),
    Family("libsass", "sassc").workload("sassc", "sassc {}", script("theme.scss")),
    Family("ledger", "ledger").workload("ledger", "ledger --args-only -f {} balance", _JOURNAL),
    Family("gnuplot", "gnuplot-nox").workload("gnuplot", "gnuplot {}", script("surface.plot")),
)
