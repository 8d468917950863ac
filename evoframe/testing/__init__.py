"""The contract that operators and problems keep, as two checks to call on your own."""

from evoframe.testing._operator import check_operator
from evoframe.testing._problem import check_problem

__all__ = ["check_operator", "check_problem"]
