"""Finding a Pin kit, and building the tool against it."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from folders import ROOT

from mica_phase.base.errors import MicaPhaseError
from mica_phase.capture.engines import building, engine_named, pin

PINTOOL = ROOT / "pintool"
REAL_KIT = os.environ.get("PIN_ROOT")

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def make_kit(root, version=(3, 31), compile_command="touch $@"):
    """A kit whose makefiles compile nothing, and note each link in the file `links`."""
    major, minor = version
    files = {
        "pin": "#!/bin/false\n",
        "source/include/pin/pin_version.h": (
            f"#define PIN_PRODUCT_VERSION_MAJOR {major}\n#define PIN_PRODUCT_VERSION_MINOR {minor}\n"
        ),
        "source/tools/Config/makefile.config": (
            "OBJDIR := obj-intel64/\nOBJ_SUFFIX := .o\nPINTOOL_SUFFIX := .so\n"
            "LINKER := echo >> $(PIN_ROOT)/links; touch\n"
        ),
        "source/tools/Config/makefile.default.rules": (
            f"$(OBJDIR):\n\tmkdir $@\n$(OBJDIR)%.o: %.cpp\n\t@{compile_command}\n"
        ),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "pin").chmod(0o755)
    return root


@pytest.fixture(autouse=True)
def kit(tmp_path, monkeypatch):
    monkeypatch.setenv("MICA_PHASE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PIN_ROOT", str(tmp_path / "kit"))
    return tmp_path / "kit"


def refusal():
    with pytest.raises(MicaPhaseError) as raised:
        engine_named("pin").find()
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_without_pin_root(monkeypatch):
    monkeypatch.delenv("PIN_ROOT")
    assert "set PIN_ROOT to the unpacked folder" in refusal()


def test_a_folder_that_is_no_kit(kit):
    kit.mkdir()
    assert f"{kit}, which is not a Pin kit" in refusal()


@pytest.mark.parametrize("minor", [7, 25])
def test_an_old_kit(kit, minor):
    make_kit(kit, version=(3, minor))
    assert f"Pin 3.{minor} is too old" in refusal()


@pytest.mark.parametrize("chosen", [None, "/opt/gcc-14"])
def test_pin_4_links_through_its_wrapper_with_the_chosen_gcc(kit, monkeypatch, chosen):
    """As its makefiles are reported to do, this kit derives the wrapper's compiler from CXX."""
    with (make_kit(kit, version=(4, 0)) / "source/tools/Config/makefile.config").open("a") as config:
        config.write("PIN_WRAPPER_GCC := $(patsubst %g++,%gcc,$(CXX))\nLINKER := false\n")
        config.write("TOOL_LINKER = printenv PIN_WRAPPER_GCC >> $(PIN_ROOT)/links; touch\n")
    monkeypatch.setenv("CXX", "x86_64-conda-linux-gnu-c++")
    monkeypatch.setenv("PIN_WRAPPER_GCC", chosen or "")
    assert pin.built_tool(kit).is_file()
    assert (kit / "links").read_text().split() == [chosen or shutil.which("gcc")]


@pytest.mark.parametrize(("version", "variable"), [((3, 26), "CXX"), ((4, 2), "PIN_WRAPPER_GCC")])
def test_a_failed_build_names_the_variable_that_this_kit_takes(kit, version, variable):
    make_kit(kit, version, compile_command="false")
    assert refusal().endswith(f"name another compiler in {variable}")


def test_a_kit_that_lost_its_permissions(kit):
    (make_kit(kit) / "pin").chmod(0o644)
    assert "not executable" in refusal()


def test_a_path_that_make_cannot_take(tmp_path, monkeypatch):
    monkeypatch.setenv("PIN_ROOT", str(make_kit(tmp_path / "my kit")))
    assert "move the kit" in refusal()


def test_a_home_that_cannot_be_written(kit, tmp_path):
    make_kit(kit)
    (tmp_path / "home").touch()
    assert "set MICA_PHASE_HOME" in refusal()


def test_a_failed_build_names_its_cause_and_is_tried_again(kit, tmp_path):
    make_kit(kit, compile_command="echo 'tool.cpp:1: error: no such thing'; false")
    message = refusal()
    assert "error: no such thing" in message
    assert str(next(tmp_path.glob("home/pin/*/build.log"))) in message
    make_kit(kit)
    assert isinstance(engine_named("pin").find(), pin.PinInstallation)


def test_concurrent_first_uses_build_the_installed_sources_once(kit):
    make_kit(kit)
    with ThreadPoolExecutor(4) as pool:
        (tool,) = set(pool.map(pin.built_tool, [kit] * 4))
    assert tool.is_file()
    assert (kit / "links").read_text() == "\n"


def test_another_kit_or_source_gets_another_build(kit, tmp_path, monkeypatch):
    sources = shutil.copytree(PINTOOL, tmp_path / "sources")
    monkeypatch.setattr(building, "source_folder", lambda: sources)
    tools = {pin.built_tool(make_kit(kit)), pin.built_tool(make_kit(kit, version=(4, 0)))}
    (sources / "stream" / "layout.h").write_text("changed")
    assert len(tools | {pin.built_tool(kit)}) == 3


def test_an_unknown_engine():
    with pytest.raises(MicaPhaseError, match="choose one of valgrind, dynamorio, qemu, pin"):
        engine_named("bochs")


@pytest.mark.skipif(not REAL_KIT, reason="PIN_ROOT is not set")
def test_the_tool_compiles_without_warnings_against_a_real_kit(tmp_path):
    folder = shutil.copytree(PINTOOL, tmp_path / "pintool") / "pin"
    command = ["make", "--silent", "-C", folder, f"PIN_ROOT={os.path.abspath(REAL_KIT)}", "objects"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert len(list(folder.glob("obj-intel64/*.o"))) == len(list(folder.glob("*.cpp")))
