"""Plain runs, and labels that are scaled to the best of them."""

import numpy as np
import pytest

from mica_phase import MicaPhaseError
from mica_phase.models.calibrated.dataset import REAL, Dataset, Example
from mica_phase.models.calibrated.loading import MeasuredRuns
from mica_phase.store.measurement import measurement_of
from mica_phase.workflows.campaigns.task import Task
from mica_phase.workflows.plain_runs import PlainRun, run_in_passes, scaled_to_best


def shell_task(name, script, folder, **more):
    return Task(name=name, folder=str(folder), command=["/bin/sh", "-c", script], cwd=str(folder), env={}, **more)


def test_tasks_take_turns_and_get_their_input_and_preparation(tmp_path):
    (tmp_path / "input").write_text("a\n")
    tasks = [
        shell_task("a", "read word; echo $word >> log", tmp_path, stdin=str(tmp_path / "input")),
        shell_task("b", "echo b >> log", tmp_path, prepare="echo reset >> log"),
    ]
    runs = run_in_passes(tasks, 2, lambda status: None)
    assert (tmp_path / "log").read_text().split() == ["a", "reset", "b"] * 2
    assert [sum(run) > 0 for name in "ab" for run in runs[name]] == [True] * 4


def test_a_run_that_fails_gives_no_time(tmp_path):
    with pytest.raises(MicaPhaseError, match="a exited with status 3"):
        run_in_passes([shell_task("a", "exit 3", tmp_path)], 1, lambda status: None)


@pytest.mark.parametrize(("source", "ipc"), [("markers", [2, 4]), ("counters", [1, 2])])
def test_labels_add_up_to_the_best_run_and_counted_cycles_stay(source, ipc):
    instructions = np.array([4, 4])
    measurement = measurement_of("m", source, instructions, np.array([1.0, 2]), np.arange(2), np.array([4.0, 2]))
    example = Example(
        name="a", family="a", role=REAL, features=np.zeros((2, 0)), instructions=instructions, measurement=measurement
    )
    measured = MeasuredRuns(
        machine="m", host={}, dataset=Dataset((), (example,)), profiles=(), inputs=None, has_clock=True, warnings=[]
    )
    scaled = scaled_to_best(measured, {"a": [PlainRun(3, 2), PlainRun(3, 0)]}).dataset.examples[0].measurement
    assert (scaled.seconds, scaled.system_seconds) == (3, 3 * 2 / 8)
    assert (scaled.interval_seconds.tolist(), scaled.interval_ipc.tolist()) == ([2, 1], ipc)
