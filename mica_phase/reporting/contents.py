"""What a report says: a section for each run, and one that compares them with each other and with a suite."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mica_phase.base.caveats import gravest_first, merged
from mica_phase.base.errors import MicaPhaseError
from mica_phase.insight.comparison_set import ComparisonSet, comparison_set, distinct_names
from mica_phase.insight.neighbours import Neighbours
from mica_phase.insight.phases import phases
from mica_phase.models.scored.arm64 import is_whole
from mica_phase.store.profile import Profile, Profiles
from mica_phase.system.architectures import AARCH64, X86_64

from .comparison_charts import dendrogram, kiviat, pca_map
from .figure import Figure, colour
from .reuse_charts import reuse_of_programs
from .run_section import ComparedRun, Run, RunSection, run_section

# A run is drawn in at most this many steps, so that the page's size and speed hardly depend on its length.
_MOST_STEPS_OF_RUN = 800
# Several runs share this many.
_MOST_STEPS_OF_REPORT = 1600
# The most characters of a run's name that go into the names of its figures' files.
_LONGEST_NAME_IN_FILES = 60


@dataclass(frozen=True, kw_only=True)
class ComparisonSection:
    """All that the page shows of the comparison. Where none is possible, it has only notes."""

    notes: Sequence[str]
    programs: Sequence[dict[str, Any]] = ()  # as in the result of `compare`
    has_suite: bool = False
    kiviats: Sequence[Figure] = ()  # of the whole runs
    reuse: Figure | None = None
    maps: Sequence[Figure] = ()  # the map and the dendrogram

    def figures(self) -> list[Figure]:
        figures = [*self.kiviats, self.reuse, *self.maps]
        return [figure for figure in figures if figure]


@dataclass(frozen=True)
class Contents:
    sections: list[RunSection]
    comparison: ComparisonSection

    def figures(self) -> list[Figure]:
        figures = self.comparison.figures()
        for section in self.sections:
            figures += section.figures()
        return figures

    def notes(self) -> list[str]:
        of_runs = merged({section.run.name: section.notes for section in self.sections})
        return list(gravest_first([*of_runs, *self.comparison.notes]))


def collect(
    profiles: Sequence[Profile], machines: Sequence[str], suite: Profiles | None, ranking_options: Mapping[str, Any]
) -> Contents:
    """Computes all that a report shows. The arguments are as in `report`; the last has those given for `rank`."""
    runs = _runs(profiles)
    compared = None
    try:
        compared = comparison_set(profiles, suite, [run.phases.labels for run in runs])
    except MicaPhaseError as error:
        if suite is not None:  # the user asked for this comparison
            raise
        comparison = ComparisonSection(notes=[f"there is no comparison: {error}"])
    else:
        comparison = _comparison_section(runs, compared)

    most_steps = min(_MOST_STEPS_OF_RUN, _MOST_STEPS_OF_REPORT // len(runs))
    sections = []
    for number, run in enumerate(runs):
        compared_run = ComparedRun(compared.programs[number], compared.space) if compared else None
        sections.append(run_section(run, compared_run, machines, ranking_options, most_steps))
    return Contents(sections, comparison)


def _runs(profiles: Sequence[Profile]) -> list[Run]:
    pair = _pair_of_builds(profiles)
    runs = []
    for number, (profile, name) in enumerate(zip(profiles, distinct_names(profiles), strict=True), start=1):
        name_in_files = re.sub(r"[^A-Za-z0-9_.-]+", "_", name)[:_LONGEST_NAME_IN_FILES]
        prefix = f"{number}-{name_in_files}-" if len(profiles) > 1 else ""
        builds = pair or [profile]
        runs.append(Run(name=name, profile=profile, phases=phases(profile), figure_prefix=prefix, builds=builds))
    return runs


def _pair_of_builds(profiles: Sequence[Profile]) -> list[Profile]:
    """Returns the x86-64 and the arm64 profile, if these are just two whole runs with the same arguments."""
    if sorted(profile.facts.isa for profile in profiles) != [AARCH64, X86_64]:
        return []
    x86_64, arm64 = sorted(profiles, key=lambda profile: profile.facts.isa != X86_64)
    is_same_work = x86_64.facts.command[1:] == arm64.facts.command[1:] and is_whole(x86_64) and is_whole(arm64)
    return [x86_64, arm64] if is_same_work else []


def _comparison_section(runs: Sequence[Run], compared: ComparisonSet) -> ComparisonSection:
    if len(compared.space.variance_shares) < 2:  # a single characteristic gives no map
        return ComparisonSection(notes=compared.warnings)

    kiviats = []
    for number, (run, program) in enumerate(zip(runs, compared.programs, strict=True)):
        figure = kiviat(compared.space, program.whole_run, name="kiviat", title=run.name, line_colour=colour(number))
        kiviats.append(run.prefixed(figure))
    neighbours = Neighbours(compared)
    tree = dendrogram(compared)
    return ComparisonSection(
        notes=compared.warnings,
        programs=[neighbours.describe(program) for program in compared.programs],
        has_suite=bool(compared.suite),
        kiviats=kiviats,
        reuse=reuse_of_programs({run.name: run.profile for run in runs}) if len(runs) > 1 else None,
        maps=[pca_map(compared), tree] if tree else [],
    )
