"""scikit-learn estimators around the evolved models, their encoder, and model files."""

from evoframe.estimators.elm import EvolutionaryELMClassifier
from evoframe.estimators.encoding.encoder import TableEncoder
from evoframe.estimators.storage.models import load, save
from evoframe.estimators.surface import ResponseSurfaceClassifier, ResponseSurfaceRegressor

__all__ = [
    "EvolutionaryELMClassifier",
    "ResponseSurfaceClassifier",
    "ResponseSurfaceRegressor",
    "TableEncoder",
    "load",
    "save",
]
