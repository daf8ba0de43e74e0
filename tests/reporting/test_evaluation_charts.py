"""What `evaluate` draws, and which features it names."""

import json

import numpy as np
import pytest
from command_line import run

import mica_phase
from mica_phase.reporting.evaluation_charts import evaluation_figures


def test_the_figures_hold_the_held_out_predictions(measured):
    result = mica_phase.evaluate(measured, "slow", models=["linear"])
    against_measured, by_program, _, first, *_ = evaluation_figures(result)
    programs = result["programs"]
    predicted = [program["predictions"]["linear"]["seconds"] for program in programs]
    assert list(against_measured.series[-1].y) == predicted
    ratios = {
        program["name"]: seconds / program["seconds"] for program, seconds in zip(programs, predicted, strict=True)
    }
    assert dict(zip(by_program.y.names, by_program.series[-1].x, strict=True)) == pytest.approx(ratios)

    measurement = mica_phase.open_profile(measured[0]).measurements["slow"]
    assert first.series[0].y[::2] == pytest.approx(measurement.interval_ipc[::5])  # a segment has five intervals
    steps = programs[0]["over_time"]
    cycles = np.divide(steps["instructions"], steps["predicted_ipc"]).sum()
    assert cycles / measurement.clock_hz == pytest.approx(predicted[0], rel=0.03)  # the rest is kernel work


def test_the_command_saves_figures_and_keeps_existing_ones(measured, tmp_path):
    arguments = ("evaluate", *measured[:3], "--machine", "fast", "--model", "linear", "--figures", tmp_path / "figures")
    result = json.loads(run(*arguments, "--json").stdout)
    assert list(result["importances"].values()) == sorted(result["importances"].values(), reverse=True)
    names = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert names >= {"predicted-against-measured", "by-program", "importances", "over-time-3-c"}
    assert "mathdefault" not in (tmp_path / "figures" / "predicted-against-measured.svg").read_text()
    again = run(*arguments)
    assert "--force" in again.stderr
    assert next(iter(result["importances"])) in again.stdout
