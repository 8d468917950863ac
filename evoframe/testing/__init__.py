"""The contract that operators and problems keep, as two checks to call on your own."""

from evoframe.testing.operator import check_operator
from evoframe.testing.problem import check_problem

__all__ = ["check_operator", "check_problem"]
