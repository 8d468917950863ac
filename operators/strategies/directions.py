"""Moved to nsga.py."""

from evoframe.operators.strategies.nsga import reference_directions

__all__ = ["reference_directions"]
