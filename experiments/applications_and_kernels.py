"""How everyday applications differ from benchmark kernels.

    applications_and_kernels.py PROFILES_FOLDER FIGURE.svg

The applications are the real programs of `mica-phase calibrate --full`. The kernels are the stress-ng profiles that
`score_workloads.py --all-analyses` wrote to PROFILES_FOLDER.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import print_table, real_suite_profiles
from scipy.spatial.distance import cdist
from scipy.stats import mannwhitneyu

import mica_phase
from mica_phase.insight.comparison_set import ComparisonSet, comparison_set, summarise
from mica_phase.insight.program import Program
from mica_phase.insight.space import Space
from mica_phase.reporting.comparison_charts import pca_map
from mica_phase.reporting.figure import Series, colour
from mica_phase.reporting.for_paper import save
from mica_phase.store.profile import open_profiles

# The characteristics in the table.
SHOWN = (
    "footprint_code_blocks",
    "footprint_data_blocks",
    "mix_load",
    "mix_store",
    "mix_control",
    "mix_indirect",
    "mix_float",
    "ppm_gas_12",
    "stride_local_load_le_64",
    "reuse_lt_512",
    "ilp_32",
    "ilp_256",
)


def whole_run_values(programs: list[Program], name: str) -> list[float]:
    index = [column.name for column in programs[0].columns].index(name)
    return [program.whole_run[index] for program in programs]


def format_median(values: list[float]) -> str:
    """Returns the median with three significant digits, such as 12,300."""
    rounded = float(f"{np.median(values):.3g}")
    return f"{rounded:,g}"


def print_characteristics(applications: list[Program], kernels: list[Program]) -> None:
    rows = []
    for name in SHOWN:
        of_applications = whole_run_values(applications, name)
        of_kernels = whole_run_values(kernels, name)
        # The statistic counts the pairs of an application and a kernel in which the application's value is larger.
        larger = mannwhitneyu(of_applications, of_kernels).statistic / (len(applications) * len(kernels))
        rows.append((f"`{name}`", format_median(of_applications), format_median(of_kernels), f"{larger:.0%}"))
    print_table(("Characteristic", "Applications", "Kernels", "The application's is larger"), rows)
    for title, programs in (("applications", applications), ("kernels", kernels)):
        single_phase_share = np.mean([len(program.weights) == 1 for program in programs])
        print(f"{title}: {single_phase_share:.0%} have a single phase")


def covered_share(programs: list[Program], others: list[Program], space: Space, reach: float) -> float:
    """Returns the mean share of a program that lies within reach of a phase of the others, leaving out its family."""
    shares = []
    for program in programs:
        points = np.concatenate([space.project(other.phases) for other in others if other.family != program.family])
        distances = cdist(space.project(program.phases), points).min(axis=1)
        shares.append(program.weights @ (distances <= reach))
    return float(np.mean(shares))


def print_coverage(applications: list[Program], kernels: list[Program], space: Space, reach: float) -> None:
    shares = {
        "Applications, by other families of applications": covered_share(applications, applications, space, reach),
        "Applications, by kernels": covered_share(applications, kernels, space, reach),
        "Kernels, by applications": covered_share(kernels, applications, space, reach),
    }
    print_table(("Behaviour of", "Covered"), [(title, f"{share:.0%}") for title, share in shares.items()])


def save_map(compared: ComparisonSet, kernels: list[Program], path: Path) -> None:
    """Draws the kernels on the map of the applications, which are the suite of `compared`."""
    figure = pca_map(replace(compared, programs=[]))
    points = compared.space.project_runs(kernels)
    series = [
        replace(figure.series[0], name="applications", colour=colour(0)),
        Series(style="points", name="kernels", colour=colour(1), x=points[:, 0], y=points[:, 1]),
    ]
    save(replace(figure, series=series, narrow=False, height=400), path)


def main() -> None:
    application_profiles = real_suite_profiles()
    kernel_profiles = open_profiles(
        sorted(path for path in Path(sys.argv[1]).glob("sng.*.h5") if "div16" not in path.name)
    )
    applications = summarise(application_profiles)
    kernels = summarise(kernel_profiles)
    print(f"{len(applications)} applications, {len(kernels)} kernels")
    print_characteristics(applications, kernels)

    # One space and one reach, both fitted to the applications, so that the rows can be compared.
    reach = mica_phase.compare(kernel_profiles, suite=application_profiles)["reach"]
    compared = comparison_set(kernel_profiles, application_profiles)
    print_coverage(applications, kernels, compared.space, reach)
    save_map(compared, kernels, Path(sys.argv[2]))


if __name__ == "__main__":
    main()
