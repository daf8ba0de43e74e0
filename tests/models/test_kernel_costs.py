"""User and kernel time apart, on real profiles with made-up times from known costs."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from command_line import run
from measured_programs import CLOCK, label, true_cpi

import mica_phase
from mica_phase.base.shares import share_out
from mica_phase.models.calibrated.kernel_terms import KERNEL_TERMS, kernel_terms
from mica_phase.schema.analyses.kernel import EVENTS
from mica_phase.schema.features import FEATURES
from mica_phase.schema.records import SYSTEM
from mica_phase.store.measurement import store_measurement

CALL_SECONDS = 400e-9  # twice the cost from which fitting starts
START_SECONDS = 500e-6
PROGRAM = """
    mov ebx, 2000
1:  mov ecx, {work}
2:  imul r8, r9; dec ecx; jnz 2b
    mov r12d, {calls}
3:  mov eax, 110; syscall; dec r12d; jnz 3b
    dec ebx; jnz 1b
"""
INTERVAL = 1_000_000
# Training takes at least a tenth of any segment for user time, and these all have that.
MIXES = ((3000, 1), (1000, 20), (2000, 5), (500, 8), (4000, 10), (1500, 15))


def timed(profile, source):
    """Returns the profile with a measurement, and its true user and system seconds."""
    instructions = profile.intervals["instructions"]
    user = true_cpi(profile) * instructions / CLOCK
    system = profile.counts["calls_other"] * CALL_SECONDS + profile.counts["started_programs"] * START_SECONDS
    counted = user if source == "counters" else user + system
    label(profile, "m", counted * CLOCK / instructions, source=source)
    measurement = replace(
        mica_phase.open_profile(profile.path).measurements["m"],
        interval_seconds=user + system,
        seconds=float((user + system).sum()),
        system_seconds=float(system.sum()),
    )
    store_measurement(profile.path, measurement, {})
    return mica_phase.open_profile(profile.path), user.sum(), system.sum()


@pytest.fixture
def trained(assemble, tmp_path):
    """Trains the machine "m", and returns a run that it has not seen."""

    def train(source, **options):
        runs = []
        for number, (work, calls) in enumerate(MIXES):
            program = shutil.copy(assemble(PROGRAM.format(work=work, calls=calls)), tmp_path / f"mix{number}")
            runs.append(
                timed(mica_phase.profile([program], tmp_path / f"{number}.h5", interval=INTERVAL, **options), source)
            )
        mica_phase.train([profile for profile, _, _ in runs[:-1]], "m", model="linear")
        return runs[-1]

    return train


@pytest.mark.parametrize("source", ["markers", "counters"])
def test_the_kernels_time_is_predicted_apart_from_the_programs(trained, source):
    profile, user, system = trained(source)
    prediction = mica_phase.predict(profile, "m")
    assert prediction.system_seconds == pytest.approx(system, rel=0.1)
    assert prediction.seconds - prediction.system_seconds == pytest.approx(user, rel=0.1)
    assert prediction.causes[SYSTEM] == pytest.approx(system / (user + system), abs=0.05)
    assert prediction.ipc == pytest.approx(profile.measurements["m"].ipc, rel=0.1)
    assert np.median(prediction.interval_ipc) == pytest.approx(prediction.ipc, rel=0.1)
    assert "of it, in the kernel" in run("predict", profile.path, "--machine", "m").stdout


def test_a_profile_without_kernel_counts_gets_the_fallback(trained, tmp_path):
    profile, user, system = trained("markers")
    analyses = [name for name in profile.settings.analyses if name != "kernel"]
    older = mica_phase.profile(profile.facts.command, tmp_path / "older.h5", interval=INTERVAL, analyses=analyses)
    prediction = mica_phase.predict(older, "m")
    assert prediction.system_seconds is None
    assert prediction.seconds == pytest.approx(user + system, rel=0.2)
    assert any("a rougher model" in warning for warning in prediction.warnings)
    assert not any("a rougher model" in warning for warning in mica_phase.predict(profile, "m").warnings)


@pytest.mark.parametrize(("source", "options"), [("gem5", {}), ("markers", {"limit": 2 * INTERVAL})])
def test_an_attached_file_or_a_part_of_a_run_tells_no_system_time(trained, source, options):
    profile, _, _ = trained(source, **options)
    assert mica_phase.predict(profile, "m").system_seconds is None


def test_time_is_shared_out_in_proportion_and_within_limits():
    random = np.random.default_rng(0)
    for _ in range(200):
        weights, limits = random.random((2, 6)) ** 3
        amount = random.random() * 1.2 * limits.sum()
        parts = share_out(amount, weights, limits)
        assert (parts <= limits).all()
        assert parts.sum() == pytest.approx(min(amount, limits.sum()))
        rates = parts / weights
        assert rates[parts < limits] == pytest.approx(rates.max())


def test_a_thread_refills_the_code_that_it_runs_between_sleeps():
    """A loop of 1,000 blocks of 10 instructions each, which sleeps after every 4,000 or 50,000 instructions."""
    misses = {f"miss_code_ge_{size}": np.full(3, 0.1 * (size < 1000)) for size in (128, 512, 2048, 8192)}
    sleeps = np.array([0, 1 / 4000, 1 / 50_000])
    values = {"kernel_calls_poll": sleeps, "kernel_calls_wait": np.zeros(3), "stall_jumps": np.full(3, 0.1), **misses}
    never, early, late = FEATURES["code_refills"].compute(values)
    assert (never, early * 4000) == pytest.approx((0, 400))
    assert 1000 <= late * 50_000 <= 2048.1  # the size is known only to the next threshold


@pytest.mark.parametrize(
    ("calls", "classes"),
    [
        ({}, 1),
        ({"calls_poll": 500, "faults_zeroed": 500}, 1),
        ({"calls_poll": 500, "calls_look_up": 500}, 2),
        ({"calls_poll": 500, "calls_look_up": 500, "calls_write_socket": 100}, 3),
    ],
)
def test_calls_cost_more_the_more_classes_share_their_time(calls, classes):
    """Each class of calls here plausibly takes half a millisecond."""
    counts = {name: np.array([calls.get(name, 0)]) for name in EVENTS}
    (terms,) = kernel_terms(counts, np.array([INTERVAL]))
    assert terms[KERNEL_TERMS.index("mixed_calls")] == pytest.approx(classes * 0.5e-3 * (classes - 1), abs=1e-12)


def test_the_kernels_time_does_not_depend_on_the_interval(assemble, tmp_path):
    """Short intervals see one class of calls each, and long ones see two."""
    program = assemble("""
        mov ebx, 20
    1:  mov r12d, 1000
    2:  mov eax, 110; syscall; dec r12d; jnz 2b
        mov ecx, 20000
    3:  dec ecx; jnz 3b
        mov r12d, 200
    4:  mov eax, 7; xor esi, esi; xor edx, edx; syscall; dec r12d; jnz 4b
        mov ecx, 20000
    5:  dec ecx; jnz 5b
        dec ebx; jnz 1b
    """)
    short, long = (
        mica_phase.predict(mica_phase.profile([program], tmp_path / f"{size}.h5", interval=size), "amd-epyc-f25-m1")
        for size in (20_000, 10_000_000)
    )
    assert short.system_seconds == pytest.approx(long.system_seconds, rel=0.005)
