"""A model's card: the data that it was fitted to, and its measured errors."""

from typing import Any, NotRequired, TypedDict

import msgspec

from mica_phase.base.json_arrays import Finite, Positive


class Errors(TypedDict):
    """A model's errors on some runs that it was not trained on. `evaluate` prints these keys too."""

    run_error: Finite  # the mean of |predicted / measured - 1| over the runs
    worst_run_error: Finite
    interval_error: Finite  # the same mean for the CPI of each segment, weighted by instructions
    range_coverage: Finite | None  # the share of the runs inside their 90% range
    range_ratio: Finite | None  # the median of high / low


class ModelErrors(Errors):
    """The errors in cross-validation, and apart from them those on the programs that are set aside."""

    set_aside: NotRequired[Errors]


class LabelQuality(TypedDict):
    """How good the measurements are."""

    labelled_share: float  # of the instructions, those that lie in a timed segment
    coverage: float  # of the instructions, those in segments of at most two intervals
    label_spread: float | None  # the median of the measurements' `spread`
    label_noise: float | None  # the mean of their `noise`


class CorrectionTest(msgspec.Struct, kw_only=True):
    """Whether a measurement from one other machine improves this machine's predictions."""

    helps: bool
    families: int  # those that were measured on both machines
    least_cpi: Finite  # the best that was measured on this machine
    error_without: Finite  # the mean run error
    error_with: Finite


class Card(msgspec.Struct, kw_only=True):
    """Each field is stored under its name. A released file may lack those that have a default."""

    machine: str
    host: dict[str, Any]  # as the first measurement describes it
    created: str  # the date
    mica_phase: str  # the version
    source: str  # of the measured cycles, such as "markers"
    programs: int  # the runs that were trained on
    instructions: int  # in those runs
    families: list[str | int]  # the real ones that were trained on; earlier releases stored them as they were given
    set_aside: list[str]  # the families that were not
    folds: int
    errors: dict[str, ModelErrors]  # by kind: this model's, and the constant's; empty with too few families
    labelled_share: float  # this and the next three are as in LabelQuality
    coverage: float
    label_spread: float | None
    label_noise: float | None
    corrections: dict[str, CorrectionTest] = {}  # by the other machine's name
    traces: bool | None = None  # whether all profiles were of traces
    probes: dict[str, Positive] = {}  # bytes per second on some scored workloads; see scored/probes.py
    has_clock: bool = True  # if not, the model gives IPC but no seconds
    base_machine: str | None = None  # whose kept measurements were transferred; `families` has theirs too
    warnings: list[str]

    @property
    def cpu(self) -> str:
        return str(self.host.get("cpu", ""))

    def run_error(self, kind: str) -> float | None:
        return self.errors[kind]["run_error"] if kind in self.errors else None
