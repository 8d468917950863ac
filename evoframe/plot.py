"""Plots in matplotlib. Each function draws on the ``ax`` given, or a new one, and returns it."""

from evoframe.report.plot_plane import dispersion_plane
from evoframe.report.plot_scores import agreement, confusion, critical_difference
from evoframe.report.plot_search import contributions, convergence, front
from evoframe.report.plot_surface import decision_surface

__all__ = [
    "agreement",
    "confusion",
    "contributions",
    "convergence",
    "critical_difference",
    "decision_surface",
    "dispersion_plane",
    "front",
]
