"""The manual's commands run, and its links lead somewhere."""

import json
import re

import pytest
from extended_package import extend_package
from folders import ROOT
from manual import blocks, shell

import mica_phase
from mica_phase.workflows.campaigns.plan import read_plan

PAGES = [
    ROOT / "README.md",
    *sorted(path for folder in ("docs", "models", "experiments") for path in (ROOT / folder).rglob("*.md")),
]


def test_the_tutorial_and_its_completion(tmp_path):
    printed = shell("".join(blocks("tutorial.md", "sh")), tmp_path)
    assert all(words in printed for words in ("90% range", "phase 0", "nearest whole runs", "ipc.here"))
    assert {path.name for path in tmp_path.iterdir()} >= {"sort.simpoints", "report.html", "sort.csv"}
    complete = "COMP_WORDS=(mica-phase {}); COMP_CWORD={}; _mica_phase_completion mica-phase; echo ${{COMPREPLY[@]}}"
    for typed, expected in (("pha", "phases"), ("predict sort.h5 --machine c7g.la", "c7g.large")):
        script = "source mica-phase.bash; " + complete.format(typed, len(typed.split()))
        assert shell(script, tmp_path).split() == [expected]


def test_the_walk_through_from_threads_and_prices_to_a_recommendation(tmp_path):
    printed = shell("".join(blocks("instances.md", "sh")), tmp_path)
    [recommended] = re.findall(r"^Recommended: (\S+)\. ", printed, re.MULTILINE)[:1]
    assert recommended.endswith(".xlarge")  # four vCPUs, for four threads
    assert all(words in printed for words in ("threads work at once", "cost of 1,000 runs", "chance that it is faster"))
    assert f"<h1>Rent {recommended}</h1>" in (tmp_path / "report.html").read_text()


def test_the_example_campaign_is_valid(tmp_path):
    (path := tmp_path / "workloads.toml").write_text(blocks("campaigns.md", "toml")[0])
    assert [task.name for task in read_plan(path, None).tasks] == ["sort", "solver"]


def example_with(words):
    [example] = [block for block in blocks("development.md", "python") if words in block]
    return example


def test_the_example_kind_of_model_trains_and_predicts(measured, tmp_path):
    run = extend_package(
        tmp_path,
        module="models/calibrated/kinds/median_cpi.py",
        source=example_with("class MedianCpi"),
        registry="models/calibrated/kinds/__init__.py",
        after='"linear:CpiStack",',
        entry='"median-cpi": "median_cpi:MedianCpi"',
    )
    run("train", "--model", "median-cpi", "--machine", "fast", *measured[:3])
    prediction = json.loads(run("predict", measured[3], "--machine", "fast", "--json"))
    assert prediction["ipc"] == pytest.approx(mica_phase.training_data(measured[:3], "fast").y.median(), rel=0.01)


def test_the_example_importer_imports(tmp_path):
    run = extend_package(
        tmp_path,
        module="formats/loads.py",
        source=example_with("def recognises"),
        registry="formats/registry.py",
        after="IMPORTERS: list[Importer] = [",
        entry=example_with("Importer("),
    )
    (tmp_path / "app.txt").write_text("# loads\n100 20\n100 40\n")
    run("import", "app.txt", "-o", "app.h5")
    assert mica_phase.open_profile(tmp_path / "app.h5").whole_run == {"mix_load": 0.3}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], target
