"""The warning about hidden CPU features is given only where the code that asks for them has much of the run."""

import pytest

import mica_phase
from mica_phase.capture import run
from mica_phase.models.common.caveats import profile_warnings
from mica_phase.models.common.cpu_dispatch import dispatching_shares
from mica_phase.store.block_vectors import read_files

LOOP = 9_000_000  # instructions


@pytest.fixture
def profiled(build, tmp_path, monkeypatch):
    """The library is called `dispatch`. Whatever this CPU is, the engine hides AVX-512."""
    monkeypatch.setattr(run, "cpu_flags", lambda: {"avx512f"})
    library = build("dispatch.cpp", "-DLIBRARY", "-shared", "-fPIC")
    program = build("dispatch.cpp", str(library))

    def profile(place, **options):
        return mica_phase.profile(
            [program, place], tmp_path / "run.h5", engine="valgrind", analyses="itypes", **options
        )

    return profile


def warnings_of(profile):
    return [warning for warning in profile_warnings(profile) if "the engine hid AVX-512" in warning]


@pytest.mark.parametrize("place", ["program", "unwinder"])
def test_code_that_asks_and_then_does_little_gets_no_warning(profiled, place):
    profile = profiled(place)
    assert read_files(profile.path)["asks_cpu"].sum() >= 3  # the loader, libgcc_s and the library
    assert warnings_of(profile) == []


@pytest.mark.parametrize(("place", "name"), [("library", "dispatch"), ("generated", "generated code")])
def test_code_that_has_the_run_is_named_with_its_share(profiled, place, name):
    profile = profiled(place)
    (warning,) = warnings_of(profile)
    assert warning.startswith(f"{LOOP / profile.instructions:.0%} of the instructions")
    assert f" are in {name}, which" in warning


def test_a_long_profile_is_judged_by_a_sample(profiled):
    profile = profiled("both", interval=10_000)
    assert dispatching_shares(profile) == {"dispatch": pytest.approx(LOOP / profile.instructions, abs=0.05)}
