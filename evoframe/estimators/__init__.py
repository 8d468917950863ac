"""scikit-learn estimators around the evolved models, their encoder, and model files."""

from evoframe.estimators._elm import EvolutionaryELMClassifier
from evoframe.estimators._encoding import TableEncoder
from evoframe.estimators._loading import load
from evoframe.estimators._saving import save
from evoframe.estimators._surface import ResponseSurfaceClassifier, ResponseSurfaceRegressor

__all__ = [
    "EvolutionaryELMClassifier",
    "ResponseSurfaceClassifier",
    "ResponseSurfaceRegressor",
    "TableEncoder",
    "load",
    "save",
]
