"""The suite's applications, and the inputs that only they need."""

import random
import subprocess
import tarfile

import numpy as np
import pytest

from mica_phase.base.errors import MicaPhaseError
from mica_phase.suite import WORKLOADS
from mica_phase.suite.applications import APPLICATION_CATEGORIES, APPLICATIONS, APPLICATIONS_SET_ASIDE
from mica_phase.suite.generators import biology, documents, languages, problems
from mica_phase.suite.inputs import Input, built, generated, shell
from mica_phase.suite.workload import Family, ServerLoad
from mica_phase.workflows.calibration import suite_task

GREETING = Input("a greeting", lambda folder: b"hello")


def test_applications_are_new_families_with_names_of_their_own():
    names = [workload.name for workload in (*WORKLOADS, *APPLICATIONS)]
    assert len(set(names)) == len(names)
    small, large = ({workload.family for workload in some if workload.package} for some in (WORKLOADS, APPLICATIONS))
    assert not small & large
    assert len(small | large) >= 120


def test_the_families_set_aside_are_those_that_were_drawn():
    not_drawn = """apache ctags diamond gdal gnuplot h2o lammps minify neko nsd polyml sd sentencepiece subversion
        vsearch"""
    pool = {*APPLICATIONS_SET_ASIDE, *not_drawn.split()}
    rng = random.Random(2027)
    families = []
    for category in sorted(APPLICATION_CATEGORIES):
        members = sorted({workload.family for workload in APPLICATION_CATEGORIES[category]} & pool)
        rng.shuffle(members)
        families += members
    start = rng.random()
    drawn = {families[int((step + start) * len(families) / 25)] for step in range(25)}
    assert drawn == set(APPLICATIONS_SET_ASIDE)
    assert len(drawn) == 25


@pytest.mark.parametrize(
    ("generator", "sizes"),
    [
        (biology.reads, (3000, 5, 50)),
        (biology.aligned_genes, (4, 100)),
        (documents.sales, (50,)),
        (documents.labelled_points, (5, 3)),
        (documents.pdf, (2, 3)),
        (documents.drawing, (3,)),
        (documents.folders_of_notes, (3, 2)),
        (languages.go_program, (3,)),
        (languages.java_program, (3,)),
        (languages.rust_program, (3,)),
        (languages.ocaml_program, (3,)),
        (languages.typescript_program, (3,)),
        (languages.shell_program, (3,)),
        (languages.protocol_messages, (3,)),
        (languages.verilog_pipeline, (3,)),
    ],
)
def test_a_generator_depends_on_its_seed_alone(generator, sizes):
    first, again, other = (generator(np.random.RandomState(seed), *sizes) for seed in (0, 0, 1))
    assert first == again != other


def test_reads_come_from_the_genome_of_the_same_seed():
    genome = b"".join(problems.genome(np.random.RandomState(0), 3000).splitlines()[1:])
    reads = biology.reads(np.random.RandomState(0), 3000, 40, 20).splitlines()[1::4]
    assert 20 < sum(read in genome for read in reads) < 40  # the others have an error


def test_a_generated_shell_program_is_valid():
    program = languages.shell_program(np.random.RandomState(0), 5)
    assert subprocess.run(["bash", "-n"], input=program).returncode == 0


def test_notes_have_the_lines_that_were_asked_for(tmp_path):
    with tarfile.open(generated(documents.folders_of_notes, "tar", files=60, lines=3).write(tmp_path)) as archive:
        assert [archive.extractfile(member).read().count(b"\n") for member in archive] == [3] * 60


def test_a_folder_is_built_once_from_its_inputs(tmp_path):
    folder = built("copies", 'mkdir "$OUT" && cp {} "$OUT/copy" && echo >> times', GREETING)
    assert folder.write(tmp_path) == folder.write(tmp_path)
    assert (folder.write(tmp_path) / "copy").read_text() == "hello"
    assert (tmp_path / "times").read_text() == "\n"


def test_a_failed_build_says_why_and_leaves_nothing(tmp_path):
    with pytest.raises(MicaPhaseError, match=r"could not make .*: no luck"):
        built("half", 'mkdir "$OUT"; echo no luck >&2; false').write(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_task_has_its_workloads_load_and_reset():
    server = ServerLoad("true", shell("wc {}", GREETING), units=7)
    workload = Family("cat", "coreutils").workload("cat", "cat", reset=shell("rm -f x"), server=server, is_long=True)
    task = suite_task(workload, "valgrind", ["itypes"])
    assert (task.prepare, task.options["sample"], task.load.units) == ("rm -f x", True, 7)
    assert subprocess.check_output(task.options["load"], shell=True, cwd=task.cwd).split()[2] == b"5"
