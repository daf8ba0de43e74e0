"""Runtimes with a garbage collector, most of them with a just-in-time compiler.

An engine slows the program more than a compiler in the background, so these compile in the foreground where they can.
Otherwise the profiled run would spend another share of its work in the interpreter than a native one.
"""

from ..generators import languages, text
from ..inputs import built, generated, script
from ..workload import Family

_ORDERS = generated(text.json_orders, "json", count=20_000)
_PROSE = generated(text.prose, "txt", lines=10_000)
_JAVA_OPTIONS = ("-Xbatch", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx256m")

_HOTSPOT = Family("hotspot", "default-jdk-headless")
_GHC = Family("ghc", "pandoc")  # programs in Haskell spend much of their time in its runtime

RUNTIMES = (
    Family("v8", "nodejs").workload("node", "node --single-threaded {} {}", script("orders.js"), _ORDERS),
    Family("luajit", "luajit").workload("luajit", "luajit {}", script("particles.lua")),
    Family("pypy", "pypy3").workload("pypy", "pypy3 -SB {}", script("routes.py")),
    _HOTSPOT.workload(
        "javac",
        f"javac {' '.join('-J' + option for option in _JAVA_OPTIONS)} -J-XX:TieredStopAtLevel=1 -d javac.out {{}}",
        generated(languages.java_program, "java", units=10),
        is_long=True,
    ),
    _HOTSPOT.workload(
        "java",
        f"java {' '.join(_JAVA_OPTIONS)} -cp {{}} Concordance",
        built("classes", 'javac -d "$OUT" {}', script("concordance.java")),
        stdin=_PROSE,
        needs=("javac",),
    ),
    Family("mono", "mono-runtime mono-mcs").workload(
        "mono", "mono {}", built("ledger.exe", 'mcs -optimize+ -out:"$OUT" {}', script("ledger.cs")), needs=("mcs",)
    ),
    Family("beam", "erlang-base").workload(
        "erlang", "escript {}", script("ring.erl"), env={"ERL_FLAGS": "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none"}
    ),
    Family("chez", "chezscheme").workload("chez", "chezscheme --script {} 10", script("derivatives.scm")),
    Family("guile", "guile-3.0").workload(
        "guile", "guile --no-auto-compile -s {} 9", script("derivatives.scm"), env={"GC_MARKERS": "1"}
    ),
    Family("sbcl", "sbcl").workload("sbcl", "sbcl --script {}", script("anagrams.lisp"), stdin=_PROSE),
    Family("ocaml", "ocaml").workload(
        "ocamlc", "ocamlc -w -a -c -o ocamlc.cmo {}", generated(languages.ocaml_program, "ml", units=150)
    ),
    _GHC.workload("pandoc", "pandoc -f markdown -t html {}", generated(text.markdown, "md", lines=700)),
    _GHC.workload(
        "shellcheck", "shellcheck -S error {}", generated(languages.shell_program, "sh", units=10), package="shellcheck"
    ),
    Family("emacs", "emacs-nox").workload(
        "emacs", "emacs -Q --batch {} -l {}", generated(text.prose, "txt", lines=1_500), script("edit.el")
    ),
    Family("gap", "gap-core").workload("gap", "gap -q -A -b -r", stdin=script("groups.g"), is_long=True),
    Family("qemu", "qemu-user").workload(
        "qemu", "qemu-x86_64 /usr/bin/fmt -w 60 {}", generated(text.prose, "txt", lines=10_000)
    ),
    Family("gforth", "gforth").workload("gforth", "gforth-fast {}", script("matrices.fs")),
    Family("polyml", "polyml").workload("polyml", "poly --gcthreads 1 -H 64 --script {}", script("trees.sml")),
    Family("spidermonkey", "libmozjs-102-dev").workload("spidermonkey", "js102 --no-threads {}", script("graph.js")),
    Family("javascriptcore", "libjavascriptcoregtk-4.0-bin").workload(
        "jsc", "jsc --useConcurrentJIT=0 --useConcurrentGC=0 --numberOfGCMarkers=1 {}", script("graph.js")
    ),
    Family("moarvm", "rakudo").workload(
        "raku",
        "raku {}",
        script("words.raku"),
        stdin=generated(text.prose, "txt", lines=2_000),
        env={"MVM_SPESH_BLOCKING": "1"},
    ),
    Family("neko", "neko").workload(
        "neko",
        "neko {}",
        built("lists.n", 'cp {} "${OUT%.n}.neko" && nekoc "${OUT%.n}.neko"', script("lists.neko")),
        env={"GC_MARKERS": "1"},
    ),
)
