"""Results at Python's prompt and in notebooks, and DataFrames in place of files."""

import shutil

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import mica_phase

NAME = "<img src=x>"


@pytest.fixture
def profile(staged, tmp_path):
    return mica_phase.open_profile(shutil.copy(staged("mdmsm").path, tmp_path / f"{NAME}.h5"))


def test_every_result_has_a_short_repr_and_a_table_in_which_text_stays_text(profile):
    measurement = mica_phase.attach(profile, profile.to_frame()[["interval"]].assign(ipc=2.0), machine="m")
    results = [
        *(profile, measurement, mica_phase.scored_machines(), mica_phase.phases(profile)),
        *(mica_phase.predict(profile, "c7g.large"), mica_phase.rank(profile), mica_phase.rank(profile, vcpus=2)),
        *(mica_phase.functions(profile), mica_phase.diff(profile, profile)),
    ]
    for result in results:
        assert len(repr(result)) < 250
        page = BeautifulSoup(result._repr_html_(), "html.parser")
        assert 1 <= len(page.select("tbody tr")) <= 10
        assert not page.select("img")
    assert NAME in BeautifulSoup(profile._repr_html_(), "html.parser").text
    assert (measurement.to_frame()["ipc"] == 2).all()


def test_the_phase_is_a_column(profile, staged):
    found = mica_phase.phases(profile)
    frame = profile.to_frame(found)
    weights = frame.groupby("phase")["instructions"].sum() / profile.instructions
    assert weights.tolist() == pytest.approx([phase.weight for phase in found.phases])
    with pytest.raises(mica_phase.MicaPhaseError, match="not the phases of"):
        staged("ms").to_frame(found)

    rows = [phase.representative for phase in found.phases]
    simulated = pd.DataFrame({"cpi": np.arange(len(rows)) + 1.0}, index=pd.Index(rows, name="interval"))
    assert found.estimate_ipc(simulated[::-1]) == found.estimate_ipc(1 / simulated["cpi"])


def test_prices_as_a_frame_rank_as_those_of_a_file(profile, tmp_path):
    prices = pd.DataFrame({"Instance": ["c7g.large", "c7a.large", "m7i.large"], "Price per hour": [0.07, 1.025, 0.1]})
    prices.to_csv(tmp_path / "prices.csv", index=False)
    expected = mica_phase.rank(profile, prices=tmp_path / "prices.csv").machines
    for frame in (prices, prices[::-1], prices.set_index("Instance")):
        assert mica_phase.rank(profile, prices=frame).machines == expected
    with pytest.raises(mica_phase.MicaPhaseError, match=r"DataFrame, row 1 .*not a number"):
        mica_phase.rank(profile, prices=prices.assign(**{"Price per hour": [1, "ask", 2]}))


def test_an_exported_frame_imports(profile, tmp_path):
    (imported,) = mica_phase.import_profiles(profile.to_frame(), tmp_path / "imported.h5")
    assert imported.characteristics["ilp_64"] == pytest.approx(profile.characteristics["ilp_64"])


def test_a_series_goes_by_its_labels_and_without_any_by_its_order(profile):
    phases = mica_phase.phases(profile)
    ipc = [1.0 + number for number in range(len(phases.phases))]
    expected = pytest.approx(phases.estimate_ipc(ipc))
    assert phases.estimate_ipc(pd.Series(ipc)) == expected
    assert phases.estimate_ipc(pd.Series(ipc, name="ipc").rename_axis("phase")[::-1]) == expected
    assert phases.estimate_ipc(ipc[::-1]) != expected


def test_groups_of_instructions_as_a_frame(assemble, tmp_path):
    groups = pd.DataFrame([[0, 0, "OPCODE", "IMUL"]])
    profile = mica_phase.profile([assemble("imul eax, eax; imul eax, eax")], tmp_path / "a.h5", groups=groups)
    assert profile.whole_run_counts["group_0"] == 2
