"""MICA 1.0's output files, down to their stray spaces."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..columns import PPM_ORDERS, PREDICTORS, REGISTER_DISTANCES, REUSE_DISTANCES, STRIDES, Integers
from ..errors import MicaPhaseError
from ..settings import DEFAULT_WINDOWS, Settings
from ..store.atomic import check_output, make_folder, replacing
from ..store.profile import Profile

_REUSE_BUCKETS = 19
_FILE_ENDS = {"ilp": " \n", "itypes": "\n ", "ppm": "\n ", "reg": "\n ", "memfootprint": "\n ", "memstackdist": " "}
_SIZE_ONLY_IN_WHOLE_INTERVALS = ("ppm", "reg")


def write_mica(profile: Profile, folder: Path, force: bool) -> list[str]:
    """MICA knows one thread, so with several each gets a folder of its own."""
    if not len(profile):
        raise MicaPhaseError(f"{profile.path} has no finished interval to export; profile again")
    threads = np.column_stack([profile.intervals["process"], profile.intervals["thread"]])
    starts = [0, *(np.flatnonzero(np.diff(threads, axis=0).any(axis=1)) + 1).tolist(), len(profile)]
    files: dict[Path, str] = {}
    for begin, end in pairwise(starts):
        own = folder if len(starts) == 2 else folder / "process{}-thread{}".format(*threads[begin])
        counts = {name: values[begin:end] for name, values in profile.counts.items()}
        files |= {own / name: text for name, text in _thread_files(counts, profile.settings).items()}
    for path in files:
        make_folder(path.parent)
        check_output(path, force)
    for path, text in files.items():
        with replacing(path) as temporary:
            temporary.write_text(text)
    if profile.settings.definitions == "mica":
        return []
    return ["these files have MICA's layout but not its definitions; for its numbers, profile with --definitions mica"]


def _thread_files(counts: Mapping[str, Integers], settings: Settings) -> dict[str, str]:
    full = settings.interval is None
    if counts["instructions"][-1] == settings.interval:  # MICA always ends with a short row, even an empty one
        counts = {name: np.append(values, 0) for name, values in counts.items()}
    suffix = "_full_int_pin.out" if full else "_phases_int_pin.out"
    files = {}
    for name, columns in _tables(counts, settings).items():
        rows = [" ".join(map(str, row)) for row in np.column_stack(columns).tolist()]
        if name in _SIZE_ONLY_IN_WHOLE_INTERVALS:
            rows[-1] = rows[-1].partition(" ")[2]
        elif name.startswith("ilp-win") and full:
            rows[-1] = " " + rows[-1].partition(" ")[2]
        files[name + suffix] = "\n".join(rows) + _FILE_ENDS.get(name, "\n")
    return files


def _tables(counts: Mapping[str, Integers], settings: Settings) -> dict[str, list[Integers]]:
    size = counts["instructions"]
    tables = {}

    def pick(*names: str) -> list[Integers]:
        return [counts[name] for name in names]

    if "ilp" in settings.analyses:
        cycles = {window: counts[f"ilp_cycles_{window}"] for window in settings.ilp_windows}
        if settings.ilp_windows == DEFAULT_WINDOWS:
            tables["ilp"] = [size, *cycles.values()]
        else:
            tables |= {f"ilp-win{window}": [size, values] for window, values in cycles.items()}
    if "itypes" in settings.analyses:
        arithmetic = counts["kind_integer"] + counts["kind_multiply"] + counts["kind_divide"]
        groups = [*pick("with_load", "with_store", "kind_control"), arithmetic]
        groups += pick(*(f"kind_{kind}" for kind in ("float", "stack", "shift", "string", "vector", "system", "nop")))
        groups.append(counts["trait_register_move"])
        other = counts["kind_move"] + counts["kind_other"]
        tables["itypes"] = [size, size, *groups] if settings.interval is None else [size, *groups, other]
    if "ppm" in settings.analyses:
        folded = "_folded" if settings.definitions == "mica" else ""
        missed = pick(*(f"missed_{kind}_{order}" for order in PPM_ORDERS for kind in PREDICTORS))
        tables["ppm"] = [size, *missed, *pick("branches", f"transitions{folded}", f"taken{folded}")]
    if "reg" in settings.analyses:
        distances = pick(*(f"reg_dist_le_{distance}" for distance in REGISTER_DISTANCES))
        tables["reg"] = [size, *pick("reg_operands", "reg_values", "reg_uses", "reg_reads"), *distances]
    if "stride" in settings.analyses:
        tables["stride"] = []
        for access in ("load", "store"):
            strides = (f"stride_{scope}_{access}_le_{stride}" for scope in ("local", "global") for stride in STRIDES)
            tables["stride"] += pick(f"{access}s", *strides)
    if "memfootprint" in settings.analyses:
        tables["memfootprint"] = pick("data_blocks", "data_pages", "code_blocks", "code_pages")
    if "memstackdist" in settings.analyses:
        references, cold = pick("reuse_references", "reuse_cold")
        nearer = pick(*(f"reuse_lt_{distance}" for distance in REUSE_DISTANCES[: _REUSE_BUCKETS - 1]))
        tables["memstackdist"] = [references, cold, *np.diff([*nearer, references - cold], axis=0, prepend=0)]
    return tables
