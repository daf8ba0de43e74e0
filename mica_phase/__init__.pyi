# The public interface. This is its one list: `__init__.py` reads it, and so do type checkers.

from .base.errors import MicaPhaseError as MicaPhaseError
from .capture.run import profile as profile
from .capture.trace import profile_trace as profile_trace
from .formats.attaching import attach as attach
from .formats.exporting import export as export
from .formats.importing import import_profiles as import_profiles
from .formats.mica.config import read_mica_config as read_mica_config
from .insight.comparison import compare as compare
from .insight.estimator import PhaseClustering as PhaseClustering
from .insight.phases import Phase as Phase
from .insight.phases import Phases as Phases
from .insight.phases import phases as phases
from .insight.summary import show as show
from .models.calibrated.catalogue import Machine as Machine
from .models.calibrated.catalogue import machines as machines
from .models.calibrated.estimators import IpcRegressor as IpcRegressor
from .models.calibrated.estimators import training_data as training_data
from .models.calibrated.evaluation import evaluate as evaluate
from .models.calibrated.training import train as train
from .models.common.comparison import MachineComparison as MachineComparison
from .models.common.prediction import Prediction as Prediction
from .models.compare import compare_machines as compare_machines
from .models.predict import predict as predict
from .models.scored.catalogue import ScoredMachine as ScoredMachine
from .models.scored.catalogue import scored_machines as scored_machines
from .models.scored.instance_ranking import RankedInstance as RankedInstance
from .models.scored.ranking import RankedMachine as RankedMachine
from .models.scored.ranking import Ranking as Ranking
from .models.scored.ranking import rank as rank
from .models.scored.recommendation import Recommendation as Recommendation
from .models.scored.training import train_scores as train_scores
from .reporting.writing import report as report
from .store.measurement import Measurement as Measurement
from .store.profile import Profile as Profile
from .store.profile import open_profile as open_profile
from .timing.measuring import measure as measure
from .workflows.calibration import calibrate as calibrate
from .workflows.campaigns.campaign import WorkloadResult as WorkloadResult
from .workflows.campaigns.campaign import campaign as campaign
from .workflows.doctor import Check as Check
from .workflows.doctor import doctor as doctor

__version__: str
