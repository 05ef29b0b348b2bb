"""Point-in-time features, and the screening of the file's own columns."""

from fraudfold.features.recipe import Feature, Recipe
from fraudfold.features.screening import Screening, screen
from fraudfold.features.sets import DEFAULT_WINDOWS, FEATURE_SETS, FeatureRequest
from fraudfold.features.table import POSITION, FeatureTable, Piece, build_piece, features_of, plan_pieces

__all__ = [
    "DEFAULT_WINDOWS",
    "FEATURE_SETS",
    "POSITION",
    "Feature",
    "FeatureRequest",
    "FeatureTable",
    "Piece",
    "Recipe",
    "Screening",
    "build_piece",
    "features_of",
    "plan_pieces",
    "screen",
]
