"""Tools in Go and Rust. They share no more than a language's library and runtime, so each is a family."""

from ..generators import documents, languages, media, text
from ..inputs import built, generated, repeated, script, shell
from ..workload import Family
from .common import LOG, notes

_ONE_THREAD = {"GOMAXPROCS": "1"}
_TWO_THREADS = {"GOMAXPROCS": "2"}

_GO = Family("go", "golang-go")
_SITE = built(
    "site",
    'mkdir -p "$OUT/layouts/_default" && cp -r {} "$OUT/content" && '
    'find "$OUT/content" -type f | xargs sed -i "1i Notes" && touch "$OUT/config.toml" && '
    'echo "<main>{{ .Content }}</main>" | tee "$OUT/layouts/_default/single.html" "$OUT/layouts/_default/list.html"',
    notes(files=300, lines=60),
)

GO_AND_RUST = (
    _GO.workload(
        "go-compile",
        "/usr/lib/go/pkg/tool/*/compile -p work -o go-compile.o {}",
        generated(languages.go_program, "go", units=120),
        env=_ONE_THREAD,
    ),
    _GO.workload("gofmt", "gofmt {}", generated(languages.go_program, "go", units=1_500), env=_TWO_THREADS),
    Family("hugo", "hugo").workload(
        "hugo", "hugo --quiet --renderToMemory --noBuildLock -s {}", _SITE, env=_TWO_THREADS
    ),
    Family("esbuild", "esbuild").workload(
        "esbuild",
        "esbuild --minify --target=es2016 {}",
        generated(languages.typescript_program, "ts", units=2_500),
        env=_TWO_THREADS,
    ),
    Family("fzf", "fzf").workload(
        "fzf", "fzf --filter 'get sta 404'", stdin=generated(text.server_log, "log", lines=75_000), env=_ONE_THREAD
    ),
    Family("gojq", "gojq").workload(
        "gojq",
        "gojq -c 'map(.items[] | select(.price > 100)) | group_by(.name) | map(length) | add' {}",
        generated(text.json_orders, "json", count=7_000),
        env=_ONE_THREAD,
    ),
    Family("miller", "miller").workload(
        "miller",
        "mlr --icsv --ojson stats1 -a mean,p90 -f price -g customer {}",
        generated(documents.sales, "csv", rows=30_000),
        env=_TWO_THREADS,
    ),
    Family("shfmt", "shfmt").workload(
        "shfmt", "shfmt {}", generated(languages.shell_program, "sh", units=6_000), env=_ONE_THREAD
    ),
    Family("age", "age").workload(
        "age",
        "age -e -i {} {}",
        built("age.key", 'age-keygen -o "$OUT"'),
        repeated(LOG, times=8),
        env=_ONE_THREAD,
    ),
    Family("ripgrep", "ripgrep").workload(
        "ripgrep", r"rg -j2 --no-ignore -n '\b[a-z]+ng [st]\w+' {}", notes(files=10_000, lines=40)
    ),
    Family("fd", "fd-find").workload(
        "fd", "fdfind -j1 --size +2k --no-ignore 'note.*7' {}", notes(files=40_000, lines=2)
    ),
    Family("bat", "bat").workload(
        "bat", "batcat --color always --paging never {}", generated(languages.rust_program, "rs", units=200)
    ),
    Family("hexyl", "hexyl").workload("hexyl", "hexyl --color always {}", generated(text.prose, "txt", lines=30_000)),
    Family("librsvg", "librsvg2-bin").workload(
        "rsvg", "rsvg-convert {}", generated(documents.drawing, "svg", shapes=500)
    ),
    Family("rav1e", "rav1e").workload(
        "rav1e",
        "rav1e -q -y --threads 1 -s 9 -o rav1e.ivf {}",
        generated(media.video, "y4m", width=352, height=288, frames=2),
    ),
    Family("elvish", "elvish").workload(
        "elvish", "elvish {}", script("words.elv"), stdin=generated(text.prose, "txt", lines=800), env=_ONE_THREAD
    ),
    Family("minify", "minify").workload(
        "minify", "minify --type xml", stdin=generated(text.xml_orders, "xml", count=60_000), env=_ONE_THREAD
    ),
    Family("gron", "gron").workload(
        "gron", "gron -m {}", generated(text.json_orders, "json", count=2_000), env=_TWO_THREADS
    ),
    Family("sd", "sd").workload(
        "sd", r"sd '(\d+)\.(\d+) (\w+)' '$3 $2:$1'", stdin=generated(text.server_log, "log", lines=75_000)
    ),
    Family("cbindgen", "cbindgen").workload(
        "cbindgen", "cbindgen -q {}", generated(languages.rust_program, "rs", units=1_000)
    ),
    Family("uutils", "rust-coreutils").workload(
        "uutils-cp",
        "/usr/lib/cargo/bin/coreutils/cp -r {} uutils.out",
        notes(files=3_000, lines=40),
        reset=shell("rm -rf uutils.out"),
    ),
)
