from . import metrics as metrics
from .api.backtest import backtest as backtest
from .api.backtest import demo as demo
from .api.compare import Comparison as Comparison
from .api.compare import compare as compare
from .api.evaluate import evaluate as evaluate
from .api.features import build_features as build_features
from .api.inspect import Inspection as Inspection
from .api.inspect import inspect as inspect
from .api.result import Backtest as Backtest
from .api.result import open_run as open_run
from .api.run_toml import read_config as read_config
from .api.study import study as study
from .api.validator import validator as validator
from .data.read import read as read
from .data.transactions import Transactions as Transactions
from .datasets.simulator import simulate as simulate
from .errors import InputError as InputError
from .findings import Finding as Finding
from .serving.detector import Detector as Detector
from .serving.detector import load as load
from .sklearn_compat.scorer import scorer as scorer
from .sklearn_compat.splitters import HoldOut as HoldOut
from .sklearn_compat.splitters import Prequential as Prequential
from .sklearn_compat.splitters import RepeatedHoldOut as RepeatedHoldOut

__version__: str
