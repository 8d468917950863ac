"""The contract that operators, problems and strategies keep, as checks to call on your own."""

from evoframe.testing.operator import check_operator
from evoframe.testing.problem import check_problem
from evoframe.testing.strategy import check_strategy

__all__ = ["check_operator", "check_problem", "check_strategy"]
