"""What models see of an interval: the features of all analyses together."""

from collections.abc import Sequence

from mica_phase.base.types import Floats

from .analyses import REGISTRY
from .joint_features import JOINT_FEATURES
from .records import Feature


def _features_in_order() -> list[Feature]:
    features = [feature for analysis in REGISTRY.values() for feature in analysis.features]
    return sorted([*features, *JOINT_FEATURES], key=lambda feature: feature.place)


FEATURES = {feature.name: feature for feature in _features_in_order()}
NEEDS_OPCODES = {feature.name for feature in FEATURES.values() if feature.needs_opcodes}


def cause_of(name: str) -> str | None:
    """Returns the cause in the CPI stack of the named feature. An estimator may also be given unknown names."""
    return FEATURES[name].cause if name in FEATURES else None


def saw_no_opcodes(names: Sequence[str], means: Floats) -> bool:
    """Tells a model of traces whose card does not say so, by the means of its features in training."""
    telling_means = []
    for name, mean in zip(names, means, strict=True):
        if name in FEATURES and FEATURES[name].zero_in_traces:
            telling_means.append(mean)
    return bool(telling_means) and not any(telling_means)
