"""The catalogue of models, per-fold encoding, imbalance remedies, and saved detectors."""

from fraudfold.models.candidates import Candidate
from fraudfold.models.detector import Detector, load
from fraudfold.models.fitting import Model, Training, check_candidates, families
from fraudfold.models.packing import PackedModel
from fraudfold.models.remedies import Remedy
from fraudfold.models.search import expand

__all__ = [
    "Candidate",
    "Detector",
    "Model",
    "PackedModel",
    "Remedy",
    "Training",
    "check_candidates",
    "expand",
    "families",
    "load",
]
