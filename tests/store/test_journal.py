"""Journals that killed runs leave, and the memory that a run's rows take."""

import dataclasses
import json
import pickle
import random
import shutil
import subprocess
import sys
import zlib

import numpy as np
import pytest

import mica_phase
from mica_phase import MicaPhaseError
from mica_phase.capture.recording import Recording
from mica_phase.models.common.grains import Grains
from mica_phase.store import journal

LOOP = "mov ecx, {}\n1: dec ecx; jnz 1b"


@pytest.fixture
def leave_journal(assemble, monkeypatch):
    """Profiles 2,004 instructions, and fails just before the profile would be written."""

    def fail(self, facts, details):
        self.pipeline.drain()
        self.save_rows()
        raise KeyboardInterrupt

    def run(output, **options):
        with monkeypatch.context() as patch:
            patch.setattr(Recording, "finish", fail)
            with pytest.raises(KeyboardInterrupt):
                # Choosing an engine may run a self-test, which would fail in place of this run.
                mica_phase.profile([assemble(LOOP.format(1000))], output, engine="valgrind", interval=500, **options)
        return journal.journal_path(output)

    return run


@pytest.mark.parametrize("replacing", [False, True])
def test_a_journal_never_replaces_a_newer_profile(leave_journal, run_profile, assemble, tmp_path, replacing):
    newer = run_profile(assemble("nop")).path
    output = tmp_path / "app.h5"
    if replacing:
        run_profile(assemble("nop; nop")).path.rename(output)
    left = leave_journal(output, force=True)
    shutil.copy(newer, output)
    shown = mica_phase.show(output)
    assert (shown["instructions"], shown["complete"]) == (4, True)
    assert "app.h5.journal is from a run that was cut short" in shown["warnings"][0]
    assert output.read_bytes() == newer.read_bytes()
    with pytest.raises(MicaPhaseError, match="--force"):
        mica_phase.profile([assemble("nop")], output)
    shutil.copy(left, tmp_path / "other.h5.journal")
    assert mica_phase.open_profile(tmp_path / "other.h5").instructions == 2004
    assert not mica_phase.profile([assemble("nop")], output, force=True).warnings
    assert mica_phase.open_profile(tmp_path / "app.earlier1.h5").instructions == 2004


def test_a_journal_replaces_what_its_run_was_told_to_replace(leave_journal, run_profile, assemble):
    older = run_profile(assemble("nop")).path
    left = leave_journal(older, force=True)
    profile = mica_phase.open_profile(older)
    assert (profile.instructions, profile.complete, left.exists()) == (2004, False, False)


def test_a_file_that_appears_during_a_run_is_left_alone(tmp_path):
    output = tmp_path / "app.h5"
    with pytest.raises(MicaPhaseError, match="appeared while this run went on"):
        mica_phase.profile(["/bin/sh", "-c", "echo results > app.h5"], output, cwd=tmp_path, analyses="itypes")
    assert output.read_text() == "results\n"
    journal.journal_path(output).rename(tmp_path / "other.h5.journal")
    assert mica_phase.open_profile(tmp_path / "other.h5").complete


def write_journal(path, records):
    frames = []
    for kind, payload in records:
        packed = zlib.compress(payload)
        frames.append(journal._FRAME.pack(kind, len(packed), zlib.crc32(packed)) + packed)
    path.write_bytes(journal.MAGIC + b"".join(frames))


def test_a_journal_with_wrong_records_opens_or_is_called_damaged(leave_journal, tmp_path):
    output = tmp_path / "app.h5"
    left = leave_journal(output, analyses="itypes")
    with left.open("rb") as file:
        records = [(record.kind, record.payload) for record in journal.read_records(file)]
    rng = random.Random(0)
    outcomes = set()
    for _ in range(60):
        changed = list(records)
        at = rng.randrange(len(records))
        kind, payload = records[at]
        junk = json.dumps(rng.choice([[], [1], {}, {"files": 1}, {"count_names": ["a/b"]}, None])).encode()
        flipped = bytes(rng.randrange(256) if rng.random() < 0.05 else byte for byte in payload)
        changed[at] = rng.choice([(rng.randrange(8), payload), (kind, payload[:-3]), (kind, junk), (kind, flipped)])
        output.unlink(missing_ok=True)
        write_journal(left, changed)
        try:
            outcomes.add(type(mica_phase.open_profile(output)).__name__)
        except MicaPhaseError as error:
            outcomes.add("damaged" if "is damaged" in str(error) else "other")
    assert outcomes == {"Profile", "damaged"}


def test_memory_does_not_grow_with_the_counts_of_the_rows(assemble, tmp_path):
    """A row's counts alone are 1.6 KB."""
    script = (
        "import mica_phase.capture.recording, re, sys\n"
        "mica_phase.capture.recording.GRAIN = 1_000_001\n"  # so that some rows have pieces
        "rows = len(mica_phase.profile(sys.argv[1:2], 'run.h5', interval=sys.argv[2], force=True))\n"
        "print(rows, re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    results = []
    for interval in ("1000", "100"):
        command = [sys.executable, "-c", script, assemble(LOOP.format(1_500_000)), interval]
        results.append(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout.split())
    (few, low), (many, high) = ([int(word) for word in result] for result in results)
    assert (high - low) * 1024 / (many - few) < 800


def test_a_long_new_profile_has_its_counts_after_its_file_is_gone(run_profile, assemble, monkeypatch):
    monkeypatch.setattr("mica_phase.capture.recording.GRAIN", 300_001)
    profile = run_profile(assemble(LOOP.format(250_000)), interval=100, analyses="itypes")
    profile.path.unlink()
    assert profile.counts["kind_control"].tolist() == [49] + [50] * 4999 + [1]
    assert Grains.of(profile, 300_001).profile.intervals["instructions"].tolist() == [300_001, 200_003]
    assert pickle.loads(pickle.dumps(profile)).counts.keys() == profile.counts.keys()


@pytest.mark.parametrize(("sample", "grain"), [(False, 10_000_000), (False, 30_001), (True, 10_000_000)])
def test_a_new_profile_is_what_its_file_holds(tmp_path, monkeypatch, sample, grain):
    monkeypatch.setattr("mica_phase.capture.recording.GRAIN", grain)
    program = shutil.copy(shutil.which("sh"), tmp_path / "sh\udcff")
    script = "i=0; while [ $i -lt 300 ]; do i=$((i + 1)); done; exec true"
    new = mica_phase.profile([program, "-c", script], tmp_path / "a.h5", interval=20_000, sample=sample)
    stored = mica_phase.open_profile(new.path)
    assert new.estimated.any() == sample
    assert bool(new._pieces) == (grain < new.instructions)
    for field in dataclasses.fields(stored):
        assert described(getattr(new, field.name)) == described(getattr(stored, field.name)), field.name


def described(value):
    """Gives what `==` can compare, with the types and the order of keys."""
    if isinstance(value, dict):
        return [(key, described(item)) for key, item in value.items()]
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    return type(value), value
