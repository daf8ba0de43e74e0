"""Makes a dataset of the kept measurements of one CPU."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mica_phase.base.types import Floats, Integers
from mica_phase.schema.columns import columns_for
from mica_phase.schema.features import FEATURES
from mica_phase.schema.records import Values
from mica_phase.schema.settings import Settings
from mica_phase.store.measurement import TOLERATED_UNLABELLED, measurement_of

from ..common.inputs import ModelInputs
from .dataset import SET_ASIDE, Dataset, Example
from .kept_runs import SEALED, KeptRun, read_runs
from .kernel_terms import kernel_terms
from .loading import MeasuredRuns


def load_kept(path: Path, *, unseal: bool = False) -> MeasuredRuns:
    """With `unseal`, the sealed runs take the place of those that are set aside."""
    circumstances, runs = read_runs(path)
    runs = [run for run in runs if run.record.role != (SET_ASIDE if unseal else SEALED)]
    settings = Settings.from_json(circumstances.settings)
    present = _values(runs[0], settings).keys()
    names = tuple(name for name, feature in FEATURES.items() if feature.trainable and present >= set(feature.inputs))
    examples = tuple(_example(run, settings, names, circumstances.source) for run in runs)
    return MeasuredRuns(
        machine=circumstances.machine,
        host=circumstances.host,
        dataset=Dataset(names, examples),
        profiles=(),
        inputs=ModelInputs(feature_names=names, settings=settings, isa=circumstances.isa, of_traces=False),
        has_clock=True,
        warnings=[],
    )


def _values(run: KeptRun, settings: Settings) -> Values:
    columns = [column for column in columns_for(settings) if run.counts.keys() >= set(column.counts)]
    return {**run.counts, **{column.name: column.compute(run.counts) for column in columns}}


def _example(run: KeptRun, settings: Settings, feature_names: tuple[str, ...], source: str) -> Example:
    record = run.record
    instructions = run.counts["instructions"]
    segment, seconds = _labels(run)
    ipc = instructions / (seconds * record.clock_hz)
    measurement = measurement_of("", source, instructions, ipc, segment, seconds)
    values = _values(run, settings)
    return Example(
        name=record.name,
        family=record.family,
        role=SET_ASIDE if record.role == SEALED else record.role,
        features=np.column_stack([FEATURES[name].compute(values) for name in feature_names]),
        instructions=instructions,
        kernel_terms=kernel_terms(run.counts, instructions),
        measurement=replace(
            measurement,
            seconds=record.seconds,
            system_seconds=record.system_share * record.seconds,
            spread=record.plain_spread,
            noise=record.label_noise,
        ),
    )


def _labels(run: KeptRun) -> tuple[Integers, Floats]:
    """Returns each interval's segment and seconds. Timing slows a run, so they are scaled to the best plain run.

    What could not be timed, such as all of a server's run, is one segment.
    """
    instructions = run.counts["instructions"]
    is_labelled = run.segment >= 0
    labelled_share = instructions[is_labelled].sum() / instructions.sum()
    if labelled_share < 1 - TOLERATED_UNLABELLED:
        return np.zeros(len(instructions), np.int64), run.record.seconds * instructions / instructions.sum()
    scale = run.record.seconds * labelled_share / run.interval_seconds[is_labelled].sum()
    return run.segment, run.interval_seconds * scale
