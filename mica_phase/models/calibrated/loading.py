"""Makes a dataset of the measurements that profiles have from one machine, and checks that they go together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.units import plural
from mica_phase.store.features import feature_matrix, is_trace, trainable_features
from mica_phase.store.measurement import CROWDED, Measurement
from mica_phase.store.profile import Profile, Profiles, open_profiles
from mica_phase.system.architectures import X86_64
from mica_phase.timing.source_names import MARKERS

from ..common.caveats import is_partial
from ..common.families import family_of, given_families
from ..common.inputs import ModelInputs, isa_conflict
from .dataset import REAL, SET_ASIDE, Dataset, Example
from .kernel_terms import kernel_terms_of

LEAST_PROGRAMS = 3


@dataclass(frozen=True, kw_only=True)
class MeasuredRuns:
    """What a set of profiles says of one machine."""

    machine: str
    host: Mapping[str, Any]
    dataset: Dataset
    profiles: Sequence[Profile]  # one for each example of the dataset, or none for kept measurements
    inputs: ModelInputs  # of a model that is fitted to them
    has_clock: bool  # if not, the dataset's seconds are billions of cycles
    warnings: list[str]
    base_machine: str | None = None  # the name of the dataset's base


def load_measured(paths: Profiles, machine: str | None, families: Mapping[str, str] | None = None) -> MeasuredRuns:
    """`machine` may be None if the profiles have measurements from only one. `families` is as for `train`."""
    given = open_profiles(paths)
    machine = _choose_machine(given, machine)
    profiles = []
    warnings = []
    for profile in given:
        if machine not in profile.measurements:
            warnings.append(f"{profile.path} is left out: it has no measurement from {machine}")
        elif (profile.measurements[machine].segment < 0).all():
            warnings.append(f"{profile.path} is left out: no interval has a label from {machine}")
        else:
            profiles.append(profile)
    _check_enough(profiles, machine)
    _check_alike(profiles, machine)
    feature_names = _common_features(profiles)
    warnings += _doubts(profiles, machine)
    has_clock = all(profile.measurements[machine].clock_hz for profile in profiles)
    if not has_clock:
        warnings.append(
            f"{machine} has cycles but no clock rate, so its model gives IPC but no seconds; "
            "`attach --clock` gives it one"
        )

    examples = []
    for profile, family in zip(profiles, given_families(profiles, families or {}, "measured"), strict=True):
        example = Example(
            name=profile.path.stem,
            family=family or family_of(profile),
            role=role_of(profile),
            features=feature_matrix(profile, feature_names),
            instructions=profile.intervals["instructions"],
            # System time is of the whole run, so it does not go with the counts of a part.
            kernel_terms=None if is_partial(profile) else kernel_terms_of(profile),
            measurement=profile.measurements[machine] if has_clock else at_one_gigahertz(profile, machine),
        )
        examples.append(example)
    first = profiles[0]
    return MeasuredRuns(
        machine=machine,
        host=first.measurements[machine].host,
        dataset=Dataset(feature_names, _with_relatives_set_aside(examples)),
        profiles=profiles,
        inputs=ModelInputs.like(profiles, feature_names),
        has_clock=has_clock,
        warnings=warnings,
    )


def at_one_gigahertz(profile: Profile, machine: str) -> Measurement:
    """Returns the measurement with billions of cycles for seconds, which needs no clock rate."""
    measurement = profile.measurements[machine]
    return replace(
        measurement,
        system_seconds=measurement.system_seconds * measurement.clock_hz / 1e9,
        interval_seconds=profile.intervals["instructions"] / measurement.interval_ipc / 1e9,
        seconds=profile.instructions / measurement.ipc / 1e9 if measurement.ipc else None,
    )


def _choose_machine(profiles: Sequence[Profile], machine: str | None) -> str:
    measured = sorted({name for profile in profiles for name in profile.measurements})
    if not measured:
        command = "attach PROFILE FILE" if _is_foreign(profiles) else "measure PROFILE -- PROGRAM"
        raise MicaPhaseError(f"these profiles have no measurements; add them with `mica-phase {command}`")
    if machine is None and len(measured) > 1:
        raise MicaPhaseError(f"these profiles have measurements from {', '.join(measured)}; choose one with --machine")
    if machine is not None and machine not in measured:
        raise MicaPhaseError(f"these profiles have no measurements from {machine}, only from {', '.join(measured)}")
    return machine or measured[0]


def _check_enough(profiles: Sequence[Profile], machine: str) -> None:
    """Several profiles of the very same run count as one program."""
    runs = set()
    for profile in profiles:
        facts = profile.facts
        runs.add((tuple(facts.command), facts.folder, facts.input_file, facts.skip))
    if len(runs) < LEAST_PROGRAMS:
        remedy = "`mica-phase profile --measure`, or run `mica-phase calibrate`"
        if _is_foreign(profiles):
            remedy = "`mica-phase profile` and `mica-phase attach`"
        raise MicaPhaseError(
            f"a model needs at least three programs measured on {machine}, and these profiles have "
            f"{plural(len(runs), 'program')}; add more with {remedy}"
        )


def _is_foreign(profiles: Sequence[Profile]) -> bool:
    """Such programs cannot be timed on this machine."""
    return any(profile.facts.isa != X86_64 for profile in profiles)


def _check_alike(profiles: Sequence[Profile], machine: str) -> None:
    first = profiles[0]
    first_source = first.measurements[machine].source
    for profile in profiles[1:]:
        if conflict := isa_conflict(profile, first.facts.isa):
            raise MicaPhaseError(f"{profile.path} cannot be used with {first.path}: {conflict}")
        if difference := profile.settings.conflict_with(first.settings):
            raise MicaPhaseError(
                f"{profile.path} cannot be used with {first.path}: it has {difference}; profile it again"
            )
        source = profile.measurements[machine].source
        if source != first_source and MARKERS in (source, first_source):
            raise MicaPhaseError(
                f"{profile.path} was measured with {source} and {first.path} with {first_source}, "
                "which count different cycles; measure one again with --source"
            )


def _common_features(profiles: Sequence[Profile]) -> tuple[str, ...]:
    in_all = set.intersection(*(set(trainable_features(profile)) for profile in profiles))
    if not in_all:
        raise MicaPhaseError("the profiles have no usable analysis in common; profile them again with all analyses")
    return tuple(name for name in trainable_features(profiles[0]) if name in in_all)


def _doubts(profiles: Sequence[Profile], machine: str) -> Iterator[str]:
    """Yields a warning for each thing that makes the profiles worse to train on."""
    if len({profile.settings.analyses for profile in profiles}) > 1:
        yield "the profiles have different analyses; only those that all of them have are used"
    if len({is_trace(profile) for profile in profiles}) > 1:
        yield "some profiles are of traces, which have no opcodes, and some are not; their features are not alike"
    if len({profile.settings.interval for profile in profiles}) > 1:
        yield f"the profiles have different intervals; the model will name that of {profiles[0].path}"
    cpus = {str(profile.measurements[machine].host.get("cpu")) for profile in profiles}
    if len(cpus) > 1:
        yield f"the measurements named {machine} come from different CPUs: {', '.join(sorted(cpus))}"
    for profile in profiles:
        if profile.estimated.any():
            yield f"{profile.path} was sampled, so most of its characteristics are estimates"
        if profile.untrusted:
            yield f"{profile.path} is not to be trusted: {profile.untrusted[0]}"
        if profile.exit_status:
            yield f"the program of {profile.path} exited with status {profile.exit_status}"
        if profile.measurements[machine].details.get("crowding", 1) > CROWDED and profile.threads == 1:
            yield f"{profile.path} was timed while another hardware thread was busy on its core"


def role_of(profile: Profile) -> str:
    """Only the training suite gives roles; a user's programs are all real."""
    entry = profile.facts.suite
    return entry.role if entry and entry.role else REAL


def _with_relatives_set_aside(examples: Sequence[Example]) -> tuple[Example, ...]:
    """A program that is set aside would be no test if a relative of it were trained on."""
    families = {example.family for example in examples if example.role == SET_ASIDE}
    return tuple(replace(example, role=SET_ASIDE) if example.family in families else example for example in examples)
