"""The contract that operators and problems keep, as two checks to call on your own."""

from evoframe._contract_operator import check_operator
from evoframe._contract_problem import check_problem

__all__ = ["check_operator", "check_problem"]
