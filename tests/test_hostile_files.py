"""Files from strangers. Whatever they hold, the result is an answer or a MicaPhaseError."""

import io
import json
import os
import re
import shutil
from contextlib import suppress

import h5py
import ipc_files
import numpy as np
import pytest
from folders import DATA, ROOT
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mica_files import REFERENCE, mica_table

import mica_phase
from mica_phase import MicaPhaseError
from mica_phase.base import sealed_json
from mica_phase.base.text import LARGEST_TEXT
from mica_phase.capture.group_files import read_groups
from mica_phase.models.scored.table import read_scores
from mica_phase.store.safe_hdf5 import tables
from mica_phase.workflows.campaigns.plan import read_plan

FORMAT_1 = DATA / "format1"
# FUZZ_EXAMPLES=5000 makes this a longer search, from new seeds.
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0))
fuzz = settings(
    max_examples=EXAMPLES or 20,
    derandomize=not EXAMPLES,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
WORDS = [
    "",
    "0",
    "-1",
    "1",
    "1e999",
    "nan",
    "9" * 30,
    "2" * 18,
    "1,5",
    "0.5",
    '"',
    "\n",
    ",",
    ";",
    " ",
    "x",
    "é",
    "\0",
    "=",
    "[",
    "²",
    "٣",
]
edits = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from(WORDS), st.integers(0, 2) | st.just(10**6)), min_size=1, max_size=4
)
STRANGE = [None, -1, 0, 1e308, 2**70, "", "x", [], [1], ["x"], [[]], {}, {"x": 1}, True]


def mutated(text, changes):
    """Each change puts a word at some share of the text, in place of so many tokens."""
    tokens = re.findall(r"[\w.]+|\W", text)
    for place, word, removed in changes:
        start = int(place * len(tokens))
        tokens[start : start + removed] = [word]
    return "".join(tokens)


@pytest.fixture(scope="module")
def readers(measured, tmp_path_factory):
    """For each parser: a good file, and a function that reads one and uses the result."""
    folder = tmp_path_factory.mktemp("fuzz")
    small = mica_phase.profile(
        mica_phase.open_profile(measured[0]).run["command"],
        folder / "small.h5",
        interval=1000,
        limit=3000,
        analyses="ilp,ppm,memfootprint",
    )
    steps = [(1000, 700), (1000, 2000), (1000, 400)]

    def attach(path):
        mica_phase.attach(shutil.copy(small.path, folder / "copy.h5"), path, machine="m")
        json.dumps(mica_phase.show(folder / "copy.h5"), allow_nan=False)

    def import_(path):
        for profile in mica_phase.import_profiles(path, folder / "out", force=True, instructions=405_988):
            json.dumps(mica_phase.show(profile), allow_nan=False)
            mica_phase.export(profile, folder / "mica", format="mica", force=True)

    (folder / "out").mkdir()
    mica_phase.attach(small, write(folder / "t", ipc_files.table(steps)), machine="old")
    exported = io.StringIO()
    mica_phase.export(small.path, exported)
    writers = ("perf_csv", "perf_json", "perf_text", "perf_script", "gem5", "champsim", "table")
    return {name: (getattr(ipc_files, name)(steps), attach) for name in writers} | {
        "named": ("process,thread,interval,ipc\n0,0,1,2.5\n0,0,2,1\n", attach),
        "csv": (exported.getvalue(), import_),
        "mica_table": (mica_table(12), import_),
        **{name: ((REFERENCE / "mica_interval" / name).read_text(), import_) for name in MICA_FILES},
        "mica.conf": (
            "analysis_type: ilp_one\nilp_size: 32\ninterval_size: 100\nblock_size: 6\nappend_pid: no",
            mica_phase.read_mica_config,
        ),
        "groups": ("0, 0, SPECIAL, mem_read\n1, 0, CATEGORY, SSE\n1, 1, OPCODE, ADD\n", read_groups),
        "scores": (
            "machine,workload,seconds\nA,gcc,2\nB,gcc,4.5\nA,mcf,10\n",
            lambda path: read_scores(path, ["gcc"]),
        ),
        "toml": (
            'repeats = 1\nenv = {A = 1}\n[[workload]]\ncommand = "a b"\nilp_windows = [1]\ntimeout = 1\n',
            lambda path: read_plan(path, None),
        ),
        "trace": (
            "pc size reads writes operands loads stores branch\n4010 1 4 6,4 1 1f00:8 - -\n4011 2 - - 0 - - T\n",
            lambda path: mica_phase.profile_trace(path, folder / "trace.h5", force=True),
        ),
    }


def write(path, text):
    path.write_text(text)
    return path


MICA_FILES = [f"{name}_phases_int_pin.out" for name in ("ppm", "itypes", "memstackdist")]
PARSERS = "perf_csv perf_json perf_text perf_script gem5 champsim table named csv mica_table"
PARSERS += " mica.conf groups scores toml trace"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*PARSERS.split(), *MICA_FILES])
@fuzz
@given(changes=edits)
def test_a_parser_answers_or_refuses(readers, tmp_path, name, changes):
    text, read = readers[name]
    with suppress(MicaPhaseError):
        read(write(tmp_path / name, mutated(text, changes)))


def use_profile(path):
    for use in (
        mica_phase.show,
        mica_phase.rank,
        mica_phase.functions,
        lambda profile: mica_phase.phases(profile, count=2),
        lambda profile: mica_phase.predict(profile, FORMAT_1 / "model.json"),
    ):
        with suppress(MicaPhaseError):
            result = use(path)
            json.dumps(result if isinstance(result, dict) else result.to_json(), allow_nan=False)
    for format in ("csv", "bbv"):
        with suppress(MicaPhaseError):
            mica_phase.export(path, io.StringIO(), format=format)


def changed_json(document, data):
    """Returns the document with one value, at any depth, made strange."""
    if not isinstance(document, dict | list) or not document or not data.draw(st.integers(0, 5)):
        return data.draw(st.sampled_from(STRANGE))
    key = data.draw(st.sampled_from(list(document) if isinstance(document, dict) else range(len(document))))
    document[key] = changed_json(document[key], data)
    return document


@fuzz
@given(data=st.data())
def test_a_tampered_profile_is_used_or_refused(measured, tmp_path, data):
    path = shutil.copy(measured[3], tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        group = file[
            data.draw(
                st.sampled_from(
                    [
                        "/",
                        "measurements/fast",
                        "measurements/fast/intervals",
                        *file,
                        *(f"code/{table}" for table in file["code"]),
                    ]
                )
            )
        ]
        if group.attrs:
            name = data.draw(st.sampled_from([name for name in group.attrs if not name.startswith("format")]))
            group.attrs[name] = json.dumps(changed_json(json.loads(group.attrs[name]), data))
        else:
            name = data.draw(st.sampled_from(list(group)))
            old = group.pop(name)
            value = data.draw(st.sampled_from([None, [0], [-5], [2**40], [2**62], [np.nan], [1.5], [b"x"], [[1, 2]]]))
            if value:
                group[name] = np.resize(value, getattr(old, "shape", ()) + np.shape(value)[1:])
    use_profile(path)


@pytest.mark.parametrize("kind", ["model", "scores"])
@fuzz
@given(data=st.data())
def test_a_tampered_model_is_used_or_refused(measured, tmp_path, kind, data):
    source = FORMAT_1 / "model.json" if kind == "model" else ROOT / "models/scores/cloud.json"
    document = changed_json(json.loads(source.read_text()), data)
    if isinstance(document, dict):
        document["sha256"] = sealed_json._checksum(document)
    path = write(tmp_path / "model.json", json.dumps(document))
    with suppress(MicaPhaseError):
        result = mica_phase.predict(measured[0], path) if kind == "model" else mica_phase.rank(measured[0], table=path)
        json.dumps(result.to_json(), allow_nan=False)


def external_link(group, secret):
    group["loads"] = h5py.ExternalLink(secret, "counts/loads")


def soft_link(group, secret):
    group.file["outside"] = h5py.ExternalLink(secret, "counts")
    group["loads"] = h5py.SoftLink("/outside/loads")


def external_storage(group, secret):
    group.create_dataset("loads", group["stores"].shape, "u1", external=[(secret, 0, 1000)])


def virtual_dataset(group, secret):
    layout = h5py.VirtualLayout(group["stores"].shape, "i8")
    layout[:] = h5py.VirtualSource(secret, "counts/loads", layout.shape)
    group.create_virtual_dataset("loads", layout)


def empty_terabytes(group, _):
    group.create_dataset("loads", (2**40,), "i8", chunks=(1024,))


def huge_chunk(group, _):
    group.create_dataset("loads", group["stores"].shape, "i8", maxshape=(None,), chunks=(2**28,), compression="gzip")


def plug_in(group, _):
    group.create_dataset("loads", data=group["stores"][:], compression="lzf")


@pytest.mark.parametrize(
    "trick", [external_link, soft_link, external_storage, virtual_dataset, empty_terabytes, huge_chunk, plug_in]
)
def test_a_profile_reaches_neither_other_files_nor_all_memory(measured, tmp_path, trick):
    path = shutil.copy(measured[0], tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        del file["counts/loads"]
        trick(file["counts"], str(measured[0]))
    with pytest.raises(MicaPhaseError, match="is damaged"):
        mica_phase.open_profile(path)


def test_sizes_past_the_limits_are_refused_unread(measured, tmp_path, monkeypatch):
    path = write(tmp_path / "huge", "")
    os.truncate(path, LARGEST_TEXT + 1)
    with pytest.raises(MicaPhaseError, match="limit of 512 MiB"):
        mica_phase.import_profiles(path, tmp_path / "a.h5")
    with pytest.raises(MicaPhaseError, match="64 MiB"):
        mica_phase.predict(measured[0], path)
    monkeypatch.setattr(tables, "MOST_VALUES", 1000)
    with pytest.raises(MicaPhaseError, match="over the limit of 1,000"):
        mica_phase.open_profile(measured[0])


def test_a_machines_name_cannot_become_a_formula(measured, tmp_path):
    path = shutil.copy(measured[0], tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        file.move("measurements/fast", "measurements/x;=1+1")
    with pytest.raises(MicaPhaseError, match="is damaged"):
        mica_phase.export(path, io.StringIO())
