"""How everyday applications differ from benchmark kernels.

    applications_and_kernels.py PROFILES_FOLDER FIGURE.svg

The applications are the real programs of `mica-phase calibrate`. The kernels are the stress-ng profiles that
score_workloads.py wrote to PROFILES_FOLDER.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import print_table, real_suite_profiles
from scipy.stats import mannwhitneyu

import mica_phase
from mica_phase.insight.gathering import gather, summarise
from mica_phase.insight.space import Program
from mica_phase.reporting.comparison_charts import pca_map
from mica_phase.reporting.figure import Series, colour
from mica_phase.reporting.for_paper import save
from mica_phase.store.profile import open_profiles

SHOWN = (
    *("footprint_code_blocks", "footprint_data_blocks", "mix_load", "mix_store", "mix_control", "mix_indirect"),
    *("mix_float", "ppm_gas_12", "stride_local_load_le_64", "reuse_lt_512", "ilp_32", "ilp_256"),
)


def values(programs: list[Program], name: str) -> list[float]:
    index = [column.name for column in programs[0].columns].index(name)
    return [program.whole[index] for program in programs]


def main() -> None:
    profiles = real_suite_profiles(), open_profiles(sorted(Path(sys.argv[1]).glob("sng.*.h5")))
    applications, kernels = map(summarise, profiles)
    print(f"{len(applications)} applications, {len(kernels)} kernels")
    rows = []
    for name in SHOWN:
        first, second = values(applications, name), values(kernels, name)
        larger = mannwhitneyu(first, second).statistic / (len(first) * len(second))
        rows.append(
            (f"`{name}`", *(f"{float(f'{np.median(own):.3g}'):,g}" for own in (first, second)), f"{larger:.0%}")
        )
    print_table(("Characteristic", "Applications", "Kernels", "The application's is larger"), rows)
    for title, own in (("applications", applications), ("kernels", kernels)):
        print(f"{title}: {np.mean([len(program.weights) == 1 for program in own]):.0%} have a single phase")

    # One space and one reach, both the applications' own, so that the rows can be compared.
    reach = mica_phase.compare(profiles[1], suite=profiles[0])["reach"]
    gathering = gather(profiles[1], profiles[0])
    space, coverage = gathering.space, []
    for title, own, others in (
        ("Applications, by other families of applications", applications, applications),
        ("Applications, by kernels", applications, kernels),
        ("Kernels, by applications", kernels, applications),
    ):
        shares = []
        for program in own:
            points = np.concatenate([space.place(other.phases) for other in others if other.family != program.family])
            gaps = np.linalg.norm(space.place(program.phases)[:, None] - points, axis=2).min(axis=1)
            shares.append(program.weights @ (gaps <= reach))
        coverage.append((title, f"{np.mean(shares):.0%}"))
    print_table(("Behaviour of", "Covered"), coverage)

    figure = pca_map(replace(gathering, programs=[]))
    x, y = space.places(kernels).T[:2]
    series = [
        replace(figure.series[0], name="applications", colour=colour(0)),
        Series("points", "kernels", colour(1), x, y),
    ]
    save(replace(figure, series=series, narrow=False, height=400), Path(sys.argv[2]))


if __name__ == "__main__":
    main()
