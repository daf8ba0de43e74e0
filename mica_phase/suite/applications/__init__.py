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

# The families of the final test set: never tune a feature or a model on these. One `random.Random(2026)` shuffled the
# sorted families of each of the sorted categories, and then gave the start of 25 equal steps through them all.
APPLICATIONS_SET_ASIDE: tuple[str, ...] = (
    "beam",
    "bowtie",
    "chez",
    "fasttext",
    "gap",
    "git",
    "gmsh",
    "gojq",
    "gromacs",
    "hugo",
    "icarus",
    "librsvg",
    "lighttpd",
    "llvm",
    "memcached",
    "minimap2",
    "protobuf",
    "ripgrep",
    "rocksdb",
    "sbcl",
    "stockfish",
    "tar",
    "unbound",
    "vips",
    "xgboost",
)
