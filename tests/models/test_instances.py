"""Elapsed time, throughput and cost on the shipped model's instances, and comparisons of two machines."""

import json
import math
import shutil

import msgspec
import pytest
from command_line import refusal, run

import mica_phase
from mica_phase import MicaPhaseError
from mica_phase.models.scored.filters import parse_memory, parse_vcpus
from mica_phase.store.header import update_run_facts
from mica_phase.store.run_facts import ServerFacts

GIB = 2**30
PRICES = {"c7g.medium": 0.04, "c7g.large": 0.08, "C7G.XLARGE": 0.16, "c7g.4xlarge": 0.64, "c7i.xlarge": 0.2}


@pytest.fixture(scope="module")
def serial(measured):
    return mica_phase.open_profile(measured[0])


@pytest.fixture(scope="module")
def threaded(build, tmp_path_factory):
    """A fifth of its work is serial, and four threads share the rest."""
    program = build("side_by_side.c", "-static", "-pthread")
    return mica_phase.profile([program, "amdahl"], tmp_path_factory.mktemp("threaded") / "threaded.h5")


def with_facts(profile, folder, **facts):
    path = folder / "changed.h5"
    shutil.copy(profile.path, path)
    update_run_facts(path, msgspec.structs.replace(profile.facts, **facts))
    return mica_phase.open_profile(path)


def by_name(profile, **options):
    return {instance.name: instance for instance in mica_phase.rank(profile, instances=True, **options).instances}


def test_elapsed_time_follows_amdahls_law_up_to_the_profiled_threads(threaded):
    sizes = by_name(threaded, pattern="/c7g/")
    speedups = [
        sizes["c7g.medium"].elapsed_seconds / sizes[f"c7g.{size}"].elapsed_seconds
        for size in ("large", "xlarge", "16xlarge")
    ]
    assert speedups == pytest.approx([1 / (0.2 + 0.8 / 2), 2.5, 2.5], rel=0.07)


def test_two_threads_of_one_core_gain_far_less_than_two_cores(threaded):
    smt, cores = (mica_phase.predict(threaded, name) for name in ("c7i.large", "c7a.large"))
    assert smt.vcpus == cores.vcpus == 2
    assert 1 < smt.seconds / smt.elapsed_seconds < 1.4 < 1.55 < cores.seconds / cores.elapsed_seconds < 1.7


def test_a_serial_program_gains_nothing_from_more_vcpus_and_gets_the_smallest(serial):
    ranking = mica_phase.rank(serial, instances=True, pattern="/c7g/")
    assert len({instance.elapsed_seconds for instance in ranking.instances}) == 1
    assert ranking.recommendation.instance.name == ranking.instances[0].name == "c7g.medium"
    assert "one thread at a time" in ranking.recommendation.reason


def test_predict_and_rank_agree_and_keep_the_name_that_was_typed(threaded):
    prediction, ranked = mica_phase.predict(threaded, "C7G.xlarge"), by_name(threaded, prices=PRICES)["C7G.XLARGE"]
    assert prediction.name == "C7G.xlarge"
    assert prediction.elapsed_seconds == pytest.approx(ranked.elapsed_seconds)
    assert prediction.elapsed_range[1] == pytest.approx(ranked.elapsed_seconds * ranked.range_factor)
    assert ranked.runs_per_hour == pytest.approx(3600 / ranked.elapsed_seconds)
    assert ranked.cost_per_thousand_runs == pytest.approx(1000 * ranked.cost) == 0.16 * ranked.elapsed_seconds / 3.6


def test_without_a_size_only_a_serial_program_has_an_elapsed_time(serial, threaded):
    assert mica_phase.predict(serial, "c7g").elapsed_seconds == mica_phase.predict(serial, "c7g").seconds
    prediction = mica_phase.predict(threaded, "c7g")
    assert prediction.elapsed_seconds is None
    assert any("name an instance" in warning for warning in prediction.warnings)


def test_a_calibrated_machine_has_the_cores_of_its_host(threaded):
    prediction = mica_phase.predict(threaded, "amd-epyc-f25-m1")
    assert prediction.vcpus == 2
    assert prediction.elapsed_seconds == pytest.approx(0.6 * prediction.seconds, rel=0.05)


def test_the_cheapest_run_is_on_one_vcpu_but_the_recommendation_weighs_time_too(threaded):
    ranking = mica_phase.rank(threaded, instances=True, prices=PRICES, pattern="c7g")
    costs = [instance.cost for instance in ranking.instances]
    assert costs == sorted(costs)
    assert ranking.instances[0].name == "c7g.medium"
    assert ranking.recommendation.instance.vcpus in (2, 4)
    assert len(ranking.recommendation.caveats) <= 3
    assert "arm64 build" in ranking.recommendation.caveats[0]


def test_copies_fill_every_vcpu(serial):
    alone, busy = by_name(serial, pattern="/c7g/"), by_name(serial, pattern="/c7g/", copies=True)
    assert next(iter(busy.values())).vcpus == 64
    assert busy["c7g.medium"].runs_per_hour == pytest.approx(alone["c7g.medium"].runs_per_hour)
    assert 6 < busy["c7g.2xlarge"].runs_per_hour / alone["c7g.2xlarge"].runs_per_hour <= 8
    assert busy["c7g.2xlarge"].elapsed_seconds == pytest.approx(8 * 3600 / busy["c7g.2xlarge"].runs_per_hour)


def test_a_server_is_ranked_by_units_a_second(threaded, tmp_path):
    server = with_facts(threaded, tmp_path, server=ServerFacts(load="requests", units=500))
    instance = by_name(server, prices=PRICES)["c7g.medium"]
    assert instance.elapsed_seconds is None
    assert instance.units_per_second == pytest.approx(1 / mica_phase.predict(server, "c7g.medium").seconds_per_unit)
    assert instance.cost_per_million_units == pytest.approx(0.04 / 3600 / instance.units_per_second * 1e6)


def test_instances_without_room_for_the_program_are_left_out(serial, tmp_path):
    large = with_facts(serial, tmp_path, peak_bytes=6 * GIB)
    ranking = mica_phase.rank(large, instances=True, pattern="/c7g/")
    assert min(instance.memory_gib for instance in ranking.instances) == pytest.approx(8, rel=0.05)
    assert "left out 2 instances with too little memory for the program's 6 GiB" in ranking.warnings
    assert any("too little memory" in warning for warning in mica_phase.predict(large, "c7g.large").warnings)
    assert by_name(large, pattern="/r7g/", copies=True)
    with pytest.raises(MicaPhaseError, match="6 GiB on every vCPU"):
        by_name(large, pattern="/c7g/", copies=True)


def test_a_size_just_under_the_memory_that_is_asked_for_is_named(serial):
    ranking = mica_phase.rank(serial, pattern="c7g.xlarge", memory="7.8G")
    assert "c7g.xlarge" in [instance.name for instance in ranking.instances]
    ranking = mica_phase.rank(serial, pattern="/c7g/", memory="8G")
    assert any("such as c7g.xlarge with 7.88 GiB" in warning for warning in ranking.warnings)


def test_the_command_filters_on_vcpus_and_memory(threaded):
    arguments = ("rank", threaded.path, "--vendor", "aws", "--vcpus", "4-8", "--memory", "32G")
    instances = json.loads(run(*arguments, "--json").stdout)["instances"]
    assert {instance["vcpus"] for instance in instances} >= {4, 8}
    assert all(4 <= instance["vcpus"] <= 8 and instance["memory_gib"] >= 32 for instance in instances)
    times = [instance["elapsed_seconds"] for instance in instances]
    assert times == pytest.approx(sorted(times))
    assert "give one with --prices" in refusal("rank", threaded.path, "--spot")


@pytest.mark.parametrize(("text", "ends"), [(8, (8, 8)), ("4-16", (4, 16)), ("32-", (32, math.inf)), ("-2", (1, 2))])
def test_ranges_of_vcpus(text, ends):
    assert parse_vcpus(text) == ends


@pytest.mark.parametrize(("text", "gib"), [(16, 16), ("512M", 0.5), ("16 GiB", 16), ("1tb", 1024), ("0.5g", 0.5)])
def test_sizes_of_memory(text, gib):
    assert parse_memory(text) == gib


@pytest.mark.parametrize(
    "options", [{"vcpus": "8-4"}, {"vcpus": 0}, {"vcpus": "many"}, {"memory": "-1G"}, {"vcpus": 9999}]
)
def test_impossible_sizes_name_the_option(serial, options):
    with pytest.raises(MicaPhaseError, match=f"--{next(iter(options))}"):
        mica_phase.rank(serial, **options)


def test_threads_whose_waits_are_unknown_have_no_elapsed_time(threaded):
    run_facts = {key: value for key, value in threaded.run.items() if key != "parallelism"}
    older = type(threaded)(
        **{name: getattr(threaded, name) for name in threaded.__dataclass_fields__} | {"run": run_facts}
    )
    assert mica_phase.predict(older, "c7g.large").elapsed_seconds is None
    assert by_name(older, copies=True, pattern="c7g.large")
    with pytest.raises(MicaPhaseError, match="profile the whole run again, or rank by throughput"):
        by_name(older)


@pytest.mark.parametrize("name", ["t3.micro", "t2.large", "t4g", "Standard_B2s", "e2-medium", "cx22"])
def test_a_type_without_a_steady_speed_gets_the_reason(serial, name):
    with pytest.raises(MicaPhaseError, match=r"is burstable|shares its cores"):
        mica_phase.predict(serial, name)


def test_a_family_with_the_name_of_a_burstable_one_says_whose_it_is(serial):
    assert any(warning.startswith("this is ovh/t2/") for warning in mica_phase.predict(serial, "t2").warnings)


def test_an_instance_with_either_of_two_cpus_says_so(threaded):
    ranked = mica_phase.rank(threaded, instances=True).instances
    names = [instance.name for instance in ranked]
    name = next(name for name in names if names.count(name) == 2)
    prediction = mica_phase.predict(threaded, name)
    quicker, slower = (instance.elapsed_seconds for instance in ranked if instance.name == name)
    assert quicker <= prediction.elapsed_seconds <= slower
    assert any("a buyer cannot choose" in warning for warning in prediction.warnings)


def test_a_ratio_is_far_surer_than_the_two_times(threaded):
    names = ("c7a.xlarge", "c7g.xlarge")
    first, second = (mica_phase.predict(threaded, name) for name in names)
    comparison = mica_phase.compare_machines(threaded, *names)
    assert comparison.measure == "elapsed time"
    assert comparison.ratio == pytest.approx(second.elapsed_seconds / first.elapsed_seconds)
    assert math.prod(comparison.reasons.values()) == pytest.approx(comparison.ratio)
    from_both_ranges = second.elapsed_range[1] / first.elapsed_range[0] / comparison.ratio
    assert math.log(comparison.high / comparison.ratio) < 0.6 * math.log(from_both_ranges)

    reverse = mica_phase.compare_machines(threaded, *reversed(names))
    assert (reverse.low, reverse.chance) == pytest.approx((1 / comparison.high, 1 - comparison.chance))


def test_machines_with_one_cpu_have_a_narrower_ratio_than_unlike_ones(serial):
    alike, unlike = (mica_phase.compare_machines(serial, "c7g.large", other) for other in ("m7g.large", "m7i.large"))
    assert math.log(alike.high / alike.low) < 0.5 * math.log(unlike.high / unlike.low)
    assert mica_phase.compare_machines(serial, "c7g.large", "c7g.large").chance == 0.5


def test_two_sizes_differ_only_by_their_vcpus(threaded):
    comparison = mica_phase.compare_machines(threaded, "c7g.xlarge", "c7g.medium")
    assert next(iter(comparison.reasons)) == "the number of vCPUs"
    assert comparison.reasons["the number of vCPUs"] == pytest.approx(2.5, rel=0.05)
    assert comparison.chance == 0.99


def test_predict_compares_further_machines_with_the_first(threaded):
    arguments = (
        "predict",
        threaded.path,
        *(f"--machine={name}" for name in ("amd-epyc-f25-m1", "amd-epyc-f26-m2", "c7g.large")),
    )
    first, *others = json.loads(run(*arguments, "--json").stdout)
    for other in others:
        assert other["comparison"]["ratio"] == pytest.approx(first["elapsed_seconds"] / other["elapsed_seconds"])
    assert "the cost of instructions and dependences" in others[0]["comparison"]["reasons"]
    assert "c7g.large is" in run(*arguments).stdout
