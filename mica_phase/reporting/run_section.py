"""What a report says about one run. A part that the profile cannot support is left out, with the reason."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from mica_phase.base.caveats import Minor, about, gravest_first, merged
from mica_phase.base.errors import MicaPhaseError
from mica_phase.base.types import Floats
from mica_phase.base.units import format_share
from mica_phase.insight.functions import Functions, functions
from mica_phase.insight.phases import Phases
from mica_phase.insight.program import Program
from mica_phase.insight.space import Space
from mica_phase.insight.summary import show
from mica_phase.models.calibrated.catalogue import find_model
from mica_phase.models.common.catalogue import MACHINE_MODELS
from mica_phase.models.common.elapsed import parallelism_of, why_unknown
from mica_phase.models.common.prediction import Prediction
from mica_phase.models.predict import predict
from mica_phase.models.scored.ranking import Ranking, rank
from mica_phase.store.profile import Profile
from mica_phase.system.architectures import DEFAULT_ISA
from mica_phase.system.host import default_machine_name

from .comparison_charts import KIVIAT_SPOKES, key_columns, kiviat, machine_ranking
from .decision import Decision, decide
from .figure import Figure, colour
from .reuse_charts import reuse_of_run
from .run_charts import Timeline

# Only this many phases, the heaviest, get a kiviat diagram.
_MOST_PHASE_KIVIATS = 9
# With fewer, a kiviat diagram is no polygon.
_LEAST_KIVIAT_SPOKES = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """One of the runs in a report."""

    name: str
    profile: Profile
    phases: Phases
    figure_prefix: str  # keeps the names of its figures apart from those of the other runs'
    # If the report is of two builds of one program: both, that for x86-64 first. Otherwise just this run's profile.
    builds: Sequence[Profile]

    def prefixed(self, figure: Figure) -> Figure:
        return replace(figure, name=self.figure_prefix + figure.name)


class ComparedRun(NamedTuple):
    """A run as a program in the space of the report's comparison."""

    program: Program
    space: Space


@dataclass(frozen=True, eq=False, kw_only=True)
class RunSection:
    """All that the page shows of one run."""

    run: Run
    command: str
    decision: Decision | None
    predictions: list[Prediction]
    timeline: Figure
    over_time: list[Figure]  # of the key characteristics
    kiviats: list[Figure]  # of the phases
    reuse: Figure | None
    ranking: Figure | None
    # The page draws any other characteristic over time from these two.
    step_edges: Floats
    step_values: dict[str, Floats]
    functions: Functions | None
    notes: Sequence[str]  # the gravest first

    def figures(self) -> list[Figure]:
        figures = [self.timeline, *self.over_time, *self.kiviats, self.reuse, self.ranking]
        return [figure for figure in figures if figure]


def run_section(
    run: Run, compared: ComparedRun | None, machines: Sequence[str], ranking_options: Mapping[str, Any], most_steps: int
) -> RunSection:
    """Predicts, ranks and draws a run. `machines` are as in `report`, and time has at most `most_steps` steps."""
    profile = run.profile
    notes = _profile_notes(run)
    if len(run.builds) > 1:
        machines = [machine for machine in machines if _isa_of_section(machine) == profile.facts.isa]
    predictions = _predictions(run, machines, notes)
    ranking = _ranking(run, ranking_options, notes) if profile is run.builds[0] else None
    timed_functions = _functions(profile, predictions, notes)
    of_results = {prediction.name: prediction.warnings for prediction in predictions}
    if ranking:
        of_results["ranking"] = ranking.warnings
    notes += merged(of_results)
    decision = None
    if ranking and ranking.instances:
        decision = decide(run.builds, ranking, predictions if machines else [], ranking_options)
    reuse = reuse_of_run(run.name, profile, run.phases)
    if reuse is None:
        notes.append(Minor("there is no reuse curve: the profile has no loads, or lacks the analysis memstackdist"))

    timeline = Timeline(profile, most_steps)
    predicted_ipc = {prediction.name: prediction.interval_ipc for prediction in predictions if prediction.ipc}
    column_names = [column.name for column in profile.columns]
    step_values = dict(zip(column_names, timeline.values(profile.columns).T, strict=True))
    drawn_names = _drawn_over_time(profile, compared)
    over_time = [
        timeline.characteristic_figure(column, step_values[column.name])
        for column in profile.columns
        if column.name in drawn_names
    ]
    kiviats = _phase_kiviats(compared) if compared else []
    return RunSection(
        run=run,
        command=shlex.join(profile.facts.command),
        decision=decision,
        predictions=predictions,
        timeline=run.prefixed(timeline.phases_figure(run.phases, predicted_ipc)),
        over_time=[run.prefixed(figure) for figure in over_time],
        kiviats=[run.prefixed(figure) for figure in kiviats],
        reuse=run.prefixed(reuse) if reuse else None,
        ranking=run.prefixed(machine_ranking(ranking)) if ranking else None,
        step_edges=timeline.edges,
        step_values=step_values,
        functions=timed_functions,
        notes=gravest_first(notes),
    )


def _profile_notes(run: Run) -> list[str]:
    notes = [*show(run.profile)["warnings"], *run.phases.warnings]
    for machine, measurement in run.profile.measurements.items():
        notes += [about(f"measured on {machine}", text) for text in measurement.warnings]
    return notes


def _isa_of_section(machine: str) -> str:
    """Of two builds, a machine with a model stands with its own, and the scored machines with the ranking."""
    found = find_model(machine)
    return found.model.inputs.isa if found else DEFAULT_ISA


def _predictions(run: Run, machines: Sequence[str], notes: list[str]) -> list[Prediction]:
    """Only a machine that the user named must work. Why another does not is added to `notes`."""
    try:
        return [predict(run.builds, machine) for machine in machines or _default_machines(run.profile)]
    except MicaPhaseError as error:
        if machines:
            raise
        notes.append(f"there is no prediction: {error}")
        return []


def _functions(profile: Profile, predictions: Sequence[Prediction], notes: list[str]) -> Functions | None:
    """Returns them for the first of the machines with a model of its own, or else for the default one."""
    if not profile.has_blocks or not (predictions or profile.facts.isa != DEFAULT_ISA):
        return None
    machine = next((prediction.name for prediction in predictions if prediction.name in MACHINE_MODELS.paths()), None)
    try:
        timed = functions(profile, machine)
    except MicaPhaseError as error:
        notes.append(Minor(f"there are no functions: {error}"))
        return None
    return timed if timed.causes else None


def _default_machines(profile: Profile) -> list[str]:
    """Returns, of the machines with a model, those that measured the run; failing that this one; failing that any."""
    modelled = list(MACHINE_MODELS.paths())
    measured = [machine for machine in modelled if machine in profile.measurements]
    if measured:
        return measured
    this_machine = default_machine_name()
    if profile.facts.isa != DEFAULT_ISA:
        return []  # neither this machine nor a shipped one runs it
    return [this_machine] if this_machine in modelled else modelled[:1]


def _ranking(run: Run, options: Mapping[str, Any], notes: list[str]) -> Ranking | None:
    """It must work only if the user gave any `options` for it. Otherwise the reason is added to `notes`."""
    profile = run.profile
    has_instances = bool(options or profile.facts.server or parallelism_of(profile))
    try:
        ranking = rank(run.builds, instances=has_instances, **options)
    except MicaPhaseError as error:
        if options:
            raise
        notes.append(f"there is no ranking: {error}")
        return None
    if not has_instances:
        notes.append(f"there is no recommendation: {why_unknown(profile)}")
    return ranking


def _drawn_over_time(profile: Profile, compared: ComparedRun | None) -> list[str]:
    """Returns the names of the characteristics that get a figure: the key ones, or without a comparison the first."""
    if len(profile) <= 1:
        return []
    if compared is None:
        return [column.name for column in profile.columns[:KIVIAT_SPOKES]]
    return [compared.space.columns[index].name for index in key_columns(compared.space)]


def _phase_kiviats(compared: ComparedRun) -> list[Figure]:
    weights = compared.program.weights
    if len(weights) == 1 or len(key_columns(compared.space)) < _LEAST_KIVIAT_SPOKES:
        return []
    heaviest_first = sorted(range(len(weights)), key=lambda phase: -weights[phase])
    return [
        kiviat(
            compared.space,
            compared.program.phases[phase],
            name=f"kiviat-phase-{phase}",
            title=f"phase {phase} ({format_share(weights[phase])})",
            line_colour=colour(phase),
        )
        for phase in sorted(heaviest_first[:_MOST_PHASE_KIVIATS])
    ]
