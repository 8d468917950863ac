"""Plots in matplotlib. Each function draws on the ``ax`` given, or a new one, and returns it."""

from inspect import cleandoc

from evoframe.report.effects import contributions, decision_surface, effect, forecast, importance
from evoframe.report.runs import convergence, critical_difference, dispersion_plane, front
from evoframe.report.scores import agreement, calibration, confusion, residuals, roc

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
