"""What each analysis, the model of the kernel and the interval size contribute.

    ablation.py MACHINE    on its kept measurements, which have four analyses
    ablation.py            on the profiles that `calibrate --full` made here, which have all

Ten folds of families. Those that are set aside take no part.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
from common import KEPT_FOLDER, print_table

from mica_phase.models.calibrated.dataset import REAL, SYNTHETIC, Dataset, Example
from mica_phase.models.calibrated.kept_dataset import load_kept
from mica_phase.models.calibrated.kept_runs import KEPT_ANALYSES
from mica_phase.models.calibrated.kinds import DEFAULT_MODEL, MODELS
from mica_phase.models.calibrated.kinds.base import Model
from mica_phase.models.calibrated.kinds.constant import ConstantIpc
from mica_phase.models.calibrated.loading import load_measured
from mica_phase.models.calibrated.validation import cross_validate, summarise
from mica_phase.schema.features import FEATURES
from mica_phase.schema.settings import ANALYSES
from mica_phase.suite import suite_folder
from mica_phase.system.host import default_machine_name

FOLDS = 10
Variant = tuple[str, type[Model], Dataset, int]  # the last is how many intervals are merged into one


def with_analyses(data: Dataset, analyses: set[str]) -> Dataset:
    data = data.with_features(tuple(name for name in data.feature_names if analyses >= set(FEATURES[name].analyses)))
    return data if "kernel" in analyses else data.without_kernel_terms()


def coarsened(example: Example, factor: int) -> Example:
    """Each row gets the mean of its group, as it would from a profile with longer intervals. Kernels keep theirs."""
    if factor == 1 or example.role == SYNTHETIC:
        return example
    group = np.arange(len(example.instructions)) // factor
    sizes = np.bincount(group, example.instructions)
    means = [np.bincount(group, column * example.instructions) / sizes for column in example.features.T]
    return replace(example, features=np.column_stack(means)[group])


def run(variant: Variant) -> tuple[str, str, str]:
    name, kind, data, factor = variant
    runs = cross_validate(kind, data.select(coarsened(example, factor) for example in data.examples), FOLDS)
    errors = summarise(runs, [])
    return name, f"{errors['run_error']:.1%}", f"{errors['interval_error']:.1%}"


def variants(data: Dataset) -> Iterator[Variant]:
    default = MODELS[DEFAULT_MODEL]
    yield "everything", default, data, 1
    present = {analysis for name in data.feature_names for analysis in FEATURES[name].analyses}
    for analysis in filter(present.__contains__, ANALYSES):
        yield f"without `{analysis}`", default, with_analyses(data, present - {analysis}), 1
    if present > set(KEPT_ANALYSES):
        yield "only the analyses of the kept measurements", default, with_analyses(data, set(KEPT_ANALYSES)), 1
    basic = tuple(name for name in data.feature_names if FEATURES[name].in_all_releases or name == "code_refills")
    yield "only features that the first release has, and `kernel`", default, data.with_features(basic), 1
    yield "without the kernels", default, data.with_role(REAL), 1
    for name, factor in (("intervals of 100M", 10), ("whole-program vectors", 10**9)):
        yield name, default, data, factor
    yield "constant IPC (baseline)", ConstantIpc, data, 1


def main() -> None:
    if len(sys.argv) > 1:
        measured = load_kept(KEPT_FOLDER / f"{sys.argv[1]}.h5")
    else:
        measured = load_measured(sorted(suite_folder().glob("*.h5")), default_machine_name())
    data = measured.dataset.with_role(REAL, SYNTHETIC)
    with ProcessPoolExecutor() as pool:
        print_table(("Variant", "Run error", "Interval error"), pool.map(run, variants(data)))


if __name__ == "__main__":
    main()
