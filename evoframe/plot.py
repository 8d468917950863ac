"""Plots in matplotlib. Each function draws on the ``ax`` given, or a new one, and returns it."""

from inspect import cleandoc

from evoframe.report.plots.effects import contributions, effect, forecast, importance
from evoframe.report.plots.plane import dispersion_plane
from evoframe.report.plots.runs import convergence, critical_difference, front
from evoframe.report.plots.scores import agreement, calibration, confusion, residuals, roc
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

# Every docstring ends its parameters alike.
_SHARED = """
ax : Axes, optional
    Where to draw. By default, on a new figure of pyplot's.

Returns
-------
Axes
"""
for _draw in map(globals().__getitem__, __all__):
    _text, *_examples = cleandoc(_draw.__doc__ or "").partition("\nExamples\n")
    _draw.__doc__ = "".join([_text.rstrip(), _SHARED, *_examples])
