"""The models as a scikit-learn estimator, and the tables that it takes."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, check_non_negative, validate_data

from mica_phase.base.types import Floats
from mica_phase.schema.features import FEATURES
from mica_phase.store.measurement import measurement_of
from mica_phase.store.profile import Profiles

from ..common.weights import instruction_weights
from .dataset import REAL, Dataset, Example
from .importance import importances
from .kinds import DEFAULT_MODEL, MODELS
from .kinds.base import Model
from .kinds.constant import ConstantIpc
from .kinds.linear import CpiStack
from .kinds.trees import Trees
from .loading import load_measured


class TrainingData(NamedTuple):
    """The arguments of `IpcRegressor.fit`, with a row for each stretch that was timed: one interval, or several.

    Attributes
    ----------
    X : DataFrame
        The features.
    y : Series of float
        The measured IPC.
    groups : Series of str
        The program's family. Never test on a family that was trained on.
    instructions : Series of float
        The length of the stretch.
    """

    X: pd.DataFrame
    y: "pd.Series[float]"
    groups: "pd.Series[str]"
    instructions: "pd.Series[float]"


def training_data(profiles: Profiles, machine: str | None = None) -> TrainingData:
    """Gathers the profiles' measurements from one machine, with the features that `train` would use.

    Parameters
    ----------
    profiles : path, Profile, or an iterable of them
        At least three programs that were measured on the machine.
    machine : str, optional
        Whose measurements to take. It may be left out if the profiles have those of only one.

    Returns
    -------
    TrainingData
        `X`, `y`, `groups` and `instructions`, indexed by program and segment.
    """
    data = load_measured(profiles, machine).dataset
    keys = []
    families = []
    for example in data.examples:
        for segment in range(len(example.segment_cpi)):
            keys.append((example.name, segment))
            families.append(example.family)
    index = pd.MultiIndex.from_tuples(keys, names=["program", "segment"])
    instructions = np.concatenate([example.segment_instructions for example in data.examples])
    return TrainingData(
        X=pd.DataFrame(data.segment_features, index, list(data.feature_names)),
        y=pd.Series(1 / data.segment_cpi, index, name="ipc"),
        groups=pd.Series(families, index, name="family"),
        instructions=pd.Series(instructions, index, name="instructions"),
    )


class IpcRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts an interval's IPC, as a scikit-learn regressor.

    Columns that are named as in `training_data` are terms of the CPI stack. Only trees and neighbours use others.

    Parameters
    ----------
    model : str
        One of `train`'s kinds of model, or "constant", the naive baseline.

    Attributes
    ----------
    feature_importances_ : array of shape (features,)
        How far the predictions of the training rows move when each feature takes its median. They sum to 1, unless
        no feature matters.
    coef_ : array of shape (features,)
        The cycles that one event of each feature costs in the CPI stack. They add up to CPI, not to IPC. Only "linear"
        and "boosted" have it, and the trees of "boosted" correct that sum.
    intercept_ : float
        The stack's CPI without any event.
    """

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.model = model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        kind = self._kind()
        tags.input_tags.positive_only = kind is not None and kind.TAKES_ROOTS
        # On scikit-learn's test data, that is: the models lean on what they know of our columns.
        tags.regressor_tags.poor_score = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None, instructions: Any = None) -> Self:
        """Fits the model.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features, best as `training_data` or `Profile.features` gives them.
        y : array-like of shape (rows,)
            The measured IPC.
        groups : array-like of shape (rows,), optional
            The rows' families, which count equally and are left out in turn for tuning. By default there is one.
        instructions : array-like of shape (rows,), optional
            The rows' weights within their family. By default they are equal.

        Returns
        -------
        IpcRegressor
            This estimator.
        """
        kind = self._kind()
        if kind is None:
            raise ValueError(f"model must be one of {', '.join(MODELS)}, constant, not {self.model!r}")
        features, ipc = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self._check_signs(features)
        if (ipc <= 0).any():
            raise ValueError("y is IPC, so it must be positive")
        families = np.zeros(len(ipc), str) if groups is None else np.asarray(groups, str)
        check_consistent_length(ipc, families)
        weights = instruction_weights(instructions, len(features))
        examples = []
        for family in np.unique(families).tolist():
            rows = families == family
            examples.append(_example_of(family, features[rows], ipc[rows].astype(np.float64), weights[rows]))
        data = Dataset(self._feature_names(), tuple(examples))
        self.model_ = kind.fit(data)
        changes = importances(self.model_, data)
        self.feature_importances_ = changes / (changes.sum() or 1)
        return self

    @property
    def coef_(self) -> Floats:
        return self._stack().costs

    @property
    def intercept_(self) -> float:
        return self._stack().base

    def _stack(self) -> CpiStack:
        check_is_fitted(self)
        stack = self.model_.start if isinstance(self.model_, Trees) else self.model_
        if not isinstance(stack, CpiStack):
            raise AttributeError(f"the model {self.model!r} has no coefficients; use 'linear' or 'boosted'")
        return stack

    def predict(self, X: Any) -> Floats:
        """Predicts the IPC of each row.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            With the columns that `fit` was given.

        Returns
        -------
        array of float
            The IPC of each row.
        """
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float64, reset=False)
        self._check_signs(features)
        return 1 / self.model_.predict(features, np.ones(len(features), np.int64))

    def _kind(self) -> type[Model] | None:
        return ConstantIpc if self.model == "constant" else MODELS.get(str(self.model))

    def _feature_names(self) -> tuple[str, ...]:
        """Columns that are not ours get a number, since LightGBM refuses some names."""
        given = getattr(self, "feature_names_in_", [""] * self.n_features_in_)
        return tuple(name if name in FEATURES else f"x{index}" for index, name in enumerate(given))

    def _check_signs(self, features: Floats) -> None:
        if self.__sklearn_tags__().input_tags.positive_only:
            check_non_negative(features, type(self).__name__)


def _example_of(family: str, features: Floats, ipc: Floats, instructions: Any) -> Example:
    """Returns a family's rows as one run, in which every row is a segment."""
    segments = np.arange(len(ipc))
    return Example(
        name=family,
        family=family,
        role=REAL,
        features=features,
        instructions=instructions,
        measurement=measurement_of("", "", instructions, ipc, segments),
    )
