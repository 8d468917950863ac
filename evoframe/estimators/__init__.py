"""scikit-learn estimators around the evolved models, their encoder, and model files."""

from evoframe.estimators._encoding import TableEncoder

__all__ = ["TableEncoder"]
