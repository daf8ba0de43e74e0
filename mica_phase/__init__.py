"""Predict a program's speed on machines you do not have, from microarchitecture-independent profiles.

The names in `__all__` are the public interface. The submodules are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import MicaPhaseError

if TYPE_CHECKING:
    from .campaigns.campaign import WorkloadResult, campaign
    from .capture.run import profile
    from .capture.trace import profile_trace
    from .checkup import Check, doctor
    from .formats.attaching import attach
    from .formats.exporting import export
    from .formats.importing import import_profiles
    from .formats.mica_config import read_mica_config
    from .insight.comparison import compare
    from .insight.phases import Phase, Phases, phases
    from .learn.calibration import calibrate
    from .learn.catalogue import Machine, machines
    from .learn.estimators import IpcRegressor, PhaseClustering, training_data
    from .learn.evaluation import evaluate
    from .learn.training import train
    from .prediction import Prediction, predict
    from .reporting.writing import report
    from .scores.catalogue import ScoredMachine, scored_machines
    from .scores.ranking import RankedMachine, Ranking, rank
    from .scores.training import train_scores
    from .store.measurement import Measurement
    from .store.profile import Profile, open_profile
    from .summary import show
    from .timing.measuring import measure

__version__ = "0.1.0"

__all__ = [
    "Check",
    "IpcRegressor",
    "Machine",
    "Measurement",
    "MicaPhaseError",
    "Phase",
    "PhaseClustering",
    "Phases",
    "Prediction",
    "Profile",
    "RankedMachine",
    "Ranking",
    "ScoredMachine",
    "WorkloadResult",
    "attach",
    "calibrate",
    "campaign",
    "compare",
    "doctor",
    "evaluate",
    "export",
    "import_profiles",
    "machines",
    "measure",
    "open_profile",
    "phases",
    "predict",
    "profile",
    "profile_trace",
    "rank",
    "read_mica_config",
    "report",
    "scored_machines",
    "show",
    "train",
    "train_scores",
    "training_data",
]

# Each name is imported on first use, so that a command loads only the libraries it needs.
_MODULES = {
    "campaigns.campaign": ["WorkloadResult", "campaign"],
    "capture.run": ["profile"],
    "capture.trace": ["profile_trace"],
    "checkup": ["Check", "doctor"],
    "formats.attaching": ["attach"],
    "formats.exporting": ["export"],
    "formats.importing": ["import_profiles"],
    "formats.mica_config": ["read_mica_config"],
    "insight.comparison": ["compare"],
    "insight.phases": ["Phase", "Phases", "phases"],
    "reporting.writing": ["report"],
    "learn.calibration": ["calibrate"],
    "learn.estimators": ["IpcRegressor", "PhaseClustering", "training_data"],
    "learn.evaluation": ["evaluate"],
    "learn.catalogue": ["Machine", "machines"],
    "learn.training": ["train"],
    "prediction": ["Prediction", "predict"],
    "scores.catalogue": ["ScoredMachine", "scored_machines"],
    "scores.ranking": ["RankedMachine", "Ranking", "rank"],
    "scores.training": ["train_scores"],
    "store.measurement": ["Measurement"],
    "store.profile": ["Profile", "open_profile"],
    "summary": ["show"],
    "timing.measuring": ["measure"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
