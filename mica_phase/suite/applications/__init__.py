"""Programs like those that users bring: runtimes, large code, threads, files and servers.

Most are sized for 0.5 to 2 billion instructions with Debian 12's build.
"""

from . import data, go_and_rust, large_programs, runtimes, science, servers

APPLICATION_CATEGORIES = {
    "runtimes": runtimes.RUNTIMES,
    "large C and C++ programs": large_programs.LARGE_PROGRAMS,
    "Go and Rust programs": go_and_rust.GO_AND_RUST,
    "data and files": data.DATA_AND_FILES,
    "science and media": science.SCIENCE_AND_MEDIA,
    "servers": servers.SERVERS,
}

APPLICATIONS = tuple(workload for workloads in APPLICATION_CATEGORIES.values() for workload in workloads)

# The families of the final test set: never tune a feature or a model on these. They were drawn at random from 40 that
# no model had met; tests/suite/test_applications.py repeats the draw.
APPLICATIONS_SET_ASIDE: tuple[str, ...] = (
    "cbindgen",
    "clingo",
    "dnsmasq",
    "e2fsprogs",
    "elvish",
    "eprover",
    "freefem",
    "gforth",
    "gron",
    "javascriptcore",
    "jdupes",
    "kyotocabinet",
    "ledger",
    "libsass",
    "moarvm",
    "mupdf",
    "nghttp2",
    "pngquant",
    "rubberband",
    "samtools",
    "spidermonkey",
    "squashfs",
    "svt-av1",
    "uutils",
    "varnish",
)
