"""What the figures say."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from measured_programs import label, true_cpi

import mica_phase
from mica_phase.insight.vectors import method_columns
from mica_phase.reporting.for_paper import save
from mica_phase.reporting.reuse_charts import reuse_of_run
from mica_phase.reporting.run_charts import Timeline


def test_a_saved_miss_ratio_figure_has_sizes_for_ticks(staged, tmp_path):
    profile = staged("mdmsm")
    save(reuse_of_run("run", profile, mica_phase.phases(profile)), tmp_path / "reuse.svg")
    texts = [element.text for element in ElementTree.parse(tmp_path / "reuse.svg").findall(".//{*}text")]
    assert {"1 KiB", "1 MiB", "1 GiB"} <= set(texts)
    assert not any("$" in text or "\\" in text for text in texts)


def test_every_compared_characteristic_has_a_plain_name_of_its_own(staged):
    titles = [column.title for column in method_columns(staged("mdmsm"))]
    assert len(set(titles)) == len(titles)
    assert all(title and "_" not in title for title in titles)


def test_segments_are_drawn_as_segments_and_the_prediction_is_averaged_alike(staged, tmp_path):
    path = shutil.copy(staged("mdmsm").path, tmp_path)
    cpi = true_cpi(mica_phase.open_profile(path))
    label(mica_phase.open_profile(path), "fine", cpi)
    label(mica_phase.open_profile(path), "coarse", cpi, per_segment=len(cpi) // 3 + 1)
    profile = mica_phase.open_profile(path)
    figure = Timeline(profile, 800).phases_figure(mica_phase.phases(profile), {"fine": 1 / cpi, "coarse": 1 / cpi})
    series = {series.name: series for series in figure.series}

    assert "measured on coarse" not in series
    strokes = series["measured on coarse, mean of a segment"]
    assert (strokes.style, np.isnan(strokes.y).sum()) == ("segments", 3)
    assert np.unique(series["predicted for coarse"].y.round(9)) == pytest.approx(np.sort(strokes.y[::3]))
    assert series["predicted for fine"].y == pytest.approx(series["measured on fine"].y)
    assert series["measured on fine"].y[::2] == pytest.approx(1 / cpi)
