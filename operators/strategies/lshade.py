"""Moved to `shade`."""

from evoframe.operators.strategies.shade import *  # noqa: F403
