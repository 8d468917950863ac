"""Moved to benchmarks.py."""

from evoframe.problems.benchmarks import dtlz1, dtlz2, dtlz3, dtlz4, dtlz5, dtlz6, dtlz7

__all__ = ["dtlz1", "dtlz2", "dtlz3", "dtlz4", "dtlz5", "dtlz6", "dtlz7"]
