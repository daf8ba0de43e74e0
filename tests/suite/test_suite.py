import re
import subprocess

import numpy as np
import pytest

from mica_phase.base.errors import MicaPhaseError
from mica_phase.suite import SET_ASIDE, WORKLOADS
from mica_phase.suite.generators import media, problems, source_code, text
from mica_phase.suite.inputs import Input, converted, generated
from mica_phase.suite.kernels import KERNELS
from mica_phase.suite.programs import CATEGORIES
from mica_phase.suite.workload import Family

REAL = [workload for workload in WORKLOADS if workload.family != "kernels"]
needs_kernels = pytest.mark.skipif(not KERNELS[0].available(), reason="the kernels were not built")


def test_names_are_unique_file_names():
    names = [workload.name for workload in WORKLOADS]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9-]+", name) for name in names)


def test_the_suite_is_broad():
    assert len(REAL) >= 65
    assert len({workload.family for workload in REAL}) >= 40
    assert len(KERNELS) >= 12
    assert all(workload.package for workload in REAL)


def test_quick_workloads_are_unrelated():
    families = [workload.family for workload in REAL if workload.quick]
    assert len(set(families)) == len(families) >= 12
    assert sum(workload.quick for workload in KERNELS) >= 3


def test_families_set_aside_are_unlike_and_unused():
    categories = [name for name, members in CATEGORIES.items() if {w.family for w in members} & set(SET_ASIDE)]
    assert len(categories) == len(set(SET_ASIDE)) == 5
    assert not set(SET_ASIDE) & {"deflate", "lzma", "bzip2", "sort", "gcc", "cpython"}
    assert not set(SET_ASIDE) & {workload.family for workload in WORKLOADS if workload.quick}


@pytest.mark.parametrize(
    ("generator", "sizes"),
    [
        (text.prose, (20,)),
        (text.server_log, (20,)),
        (text.json_orders, (5,)),
        (text.xml_orders, (5,)),
        (text.markdown, (20,)),
        (text.roff, (20,)),
        (media.photo, (120, 90)),
        (media.video, (176, 144, 2)),
        (media.music, (1,)),
        (media.spheres, (5, 16)),
        (problems.cnf, (10, 40)),
        (problems.packing_program, (20, 10)),
        (problems.job_shop, (3, 3, 100)),
        (problems.call_graph, (50,)),
        (problems.mesh, (5,)),
        (problems.points, (10,)),
        (problems.inverter_chain, (3, 10)),
        (problems.doubles, (10,)),
        (problems.genome, (3000,)),
        (problems.proteins, (4, 2)),
        (source_code.c_program, (3,)),
        (source_code.cpp_templates, (3,)),
        (source_code.assembly, (5,)),
        (source_code.grammar, (5,)),
    ],
)
def test_a_generator_depends_on_its_seed_alone(generator, sizes):
    first, again, other = (generator(np.random.RandomState(seed), *sizes) for seed in (0, 0, 1))
    assert first == again != other


def test_the_name_of_an_input_does_not_depend_on_the_order_of_its_sizes():
    one = generated(media.photo, "ppm", width=120, height=90)
    other = generated(media.photo, "ppm", height=90, width=120)
    assert one.name == other.name
    assert one.name.startswith("photo-120-90-")


def test_inputs_are_made_once_and_the_environment_is_fixed(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAK", "1")
    made = []

    def make_greeting(folder):
        made.append(folder)
        return b"hello"

    source = Input("greeting", make_greeting)
    workload = Family("cat", "coreutils").workload("cat", "cat {} -", source, stdin=source)
    run = workload.prepare(tmp_path / "inputs")
    assert workload.prepare(tmp_path / "inputs") == run
    assert len(made) == 1
    assert "LEAK" not in run.env
    with run.stdin.open() as stdin:
        assert subprocess.check_output(run.command, cwd=run.cwd, env=run.env, stdin=stdin) == b"hellohello"


def test_an_absent_program_names_its_package(tmp_path):
    workload = Family("absent", "some-package").workload("absent", "no-such-program")
    assert not workload.available()
    with pytest.raises(MicaPhaseError, match="apt install some-package"):
        workload.prepare(tmp_path)


def test_a_failed_conversion_is_not_cached(tmp_path):
    broken = converted(generated(problems.doubles, "bin", count=1), "out", "false")
    with pytest.raises(MicaPhaseError, match="could not convert"):
        broken.write(tmp_path)
    assert not (tmp_path / broken.name).exists()


@needs_kernels
@pytest.mark.parametrize("workload", KERNELS, ids=lambda workload: workload.name)
def test_every_kernel_phase_runs(workload, tmp_path):
    program, _, *phases = workload.prepare(tmp_path).command
    small = [re.sub(r"(:\d+):\d{5,}", r"\1:4096", phase) for phase in phases]
    if workload.name in ("kernel-opens", "kernel-connections"):  # each is one sort of call, with its own system time
        assert len(phases) == 2
    else:
        assert 8 <= len(phases) <= 12
    assert subprocess.run([program, "100000", *small], cwd=tmp_path).returncode == 0


@needs_kernels
@pytest.mark.parametrize("phase", ["nothing:1", "chase", "chase:100:24", "+", "+".join(["branches:1"] * 5)])
def test_kernels_refuse_a_malformed_phase(phase, tmp_path):
    result = subprocess.run([KERNELS[0].prepare(tmp_path).command[0], "1000", phase], capture_output=True, text=True)
    assert result.returncode == 2
    assert "usage" in result.stderr
