"""Finding DynamoRIO, and doing without it. These tests need no real release."""

import pytest

import mica_phase
from mica_phase import MicaPhaseError
from mica_phase.capture import engine_choice
from mica_phase.capture.engines import dynamorio
from mica_phase.system.program import find_program


@pytest.fixture
def make_release(tmp_path, monkeypatch):
    monkeypatch.setenv("MICA_PHASE_HOME", str(tmp_path / "home"))

    def make(name="release", version=1130):
        release = tmp_path / name
        files = {
            "include/dr_api.h": f"#error this is no DynamoRIO\nint _USES_DR_VERSION_ = {version};\n",
            "lib64/release/libdynamorio.so": "",
            "bin64/drrun": "",
        }
        for path, content in files.items():
            (release / path).parent.mkdir(parents=True, exist_ok=True)
            (release / path).write_text(content)
            (release / path).chmod(0o755)
        monkeypatch.setenv("DYNAMORIO_HOME", str(release))
        return release

    return make


def test_a_release_is_found_through_a_link_to_its_drrun(make_release, tmp_path, monkeypatch):
    release = make_release()
    (tmp_path / "drrun").symlink_to(release / "bin64" / "drrun")
    monkeypatch.delenv("DYNAMORIO_HOME")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert dynamorio.find_release() == release


def test_without_a_release_the_error_says_where_to_get_one(tmp_path, monkeypatch):
    monkeypatch.delenv("DYNAMORIO_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MicaPhaseError, match=r"not found.*dynamorio\.org.*DYNAMORIO_HOME"):
        mica_phase.profile(["/bin/true"], tmp_path / "run.h5", engine="dynamorio")


@pytest.mark.parametrize(
    ("options", "damage", "cause"),
    [
        ({"version": 901}, lambda release: None, "too old"),
        ({"name": "it's"}, lambda release: None, "cannot take"),
        ({}, lambda release: (release / "include/dr_api.h").unlink(), "no readable include/dr_api.h"),
        ({}, lambda release: (release / "lib64/release/libdynamorio.so").chmod(0o644), "not executable"),
    ],
)
def test_a_release_that_cannot_be_used(make_release, options, damage, cause):
    damage(make_release(**options))
    with pytest.raises(MicaPhaseError, match=cause):
        dynamorio.find_release()


def test_the_default_is_valgrind_if_the_client_does_not_build(make_release, tmp_path, caplog):
    make_release()
    assert mica_phase.profile(["true"], tmp_path / "run.h5").facts.engine == "valgrind"
    assert "using Valgrind" in caplog.text
    assert "this is no DynamoRIO" in caplog.text


def test_the_default_is_valgrind_if_the_self_test_fails(make_release, tmp_path, monkeypatch, caplog):
    make_release()  # whose library is no program
    monkeypatch.setattr(dynamorio, "built_client", lambda release: tmp_path / "client.so")

    def profile_quietly(*arguments, **options):
        with open("/dev/null", "w") as nowhere:
            return mica_phase.profile(*arguments, stderr=nowhere, **options)

    assert (
        engine_choice.choose_engine("auto", find_program(["true"]), profile_quietly, lambda line: None).name
        == "valgrind"
    )
    assert "self-test" in caplog.text
    assert not list(tmp_path.glob("passed-*"))
