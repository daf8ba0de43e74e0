"""Few warnings, each once, and the gravest first."""

import json

import pytest
from command_line import run

import mica_phase
from mica_phase.base.caveats import Grave, Minor, merged

MACHINES = [
    word for name in ("c7g.large", "c7a.large", "amd-epyc-f25-m1", "amd-epyc-f26-m2") for word in ("--machine", name)
]


def warnings_in(result):
    return [line.removeprefix("mica-phase: warning: ") for line in result.stderr.splitlines() if "warning: " in line]


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    return mica_phase.profile(["sh", "-c", "exit 7"], tmp_path_factory.mktemp("failed") / "sh.h5").path


def test_three_are_printed_and_the_rest_on_request(failed):
    quiet, verbose = run("predict", failed, *MACHINES), run("predict", failed, *MACHINES, "--verbose")
    every = warnings_in(verbose)
    assert len(every) == len(set(every)) > 3
    assert warnings_in(quiet) == every[:3]
    assert every[0] == "the profiled program exited with status 7"
    assert f"--verbose shows {len(every) - 3} more" in quiet.stderr
    for prediction in json.loads(run("predict", failed, *MACHINES, "--json").stdout):
        assert all(
            any(line.endswith(warning.lstrip("0123456789")) for line in every) for warning in prediction["warnings"]
        )


def test_a_limit_is_mentioned_only_where_it_bears(failed, staged):
    def mentions(profile, words, **options):
        return any(words in warning for warning in mica_phase.rank(profile, **options).warnings)

    assert mentions(failed, "in the kernel")
    assert not mentions(staged("m", 400, skip=100_000, limit=7_000_000), "in the kernel")
    assert mentions(failed, "arm64")
    assert not mentions(failed, "arm64", architecture="x86_64")


def test_a_warning_names_its_subjects_unless_it_holds_for_all():
    warnings = merged({"a": [Minor("small"), "shared", Grave("bad")], "b": ["shared", Grave("bad")], "c": ["shared"]})
    assert warnings == ("a, b: bad", "shared", "a: small")
    assert merged({"a": ["46% is odd"], "b": ["9% to 12% is odd"], "c": []}) == ("a, b: 9% to 46% is odd",)
