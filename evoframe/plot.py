"""Plots in matplotlib. Each function draws on the ``ax`` given, or a new one, and returns it."""

from evoframe.report.plots.effects import contributions, effect, forecast, importance
from evoframe.report.plots.plane import dispersion_plane
from evoframe.report.plots.runs import convergence, front
from evoframe.report.plots.scores import (
    agreement,
    calibration,
    confusion,
    critical_difference,
    residuals,
    roc,
)
from evoframe.report.plots.surface import decision_surface

__all__ = [
    "agreement",
    "calibration",
    "confusion",
    "contributions",
    "convergence",
    "critical_difference",
    "decision_surface",
    "dispersion_plane",
    "effect",
    "forecast",
    "front",
    "importance",
    "residuals",
    "roc",
]
