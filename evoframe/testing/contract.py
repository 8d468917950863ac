"""What the checks of operators and of problems share."""

import pickle
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from evoframe.core.population import Population
from evoframe.problems import Problem


class Breach(AssertionError):
    """A part does not keep its contract."""


class Failure(Breach):
    """A part raised an error."""


def require(kept: object, complaint: str) -> None:
    if not kept:
        raise Breach(complaint)


@contextmanager
def blaming(name: str, advice: str = "") -> Iterator[None]:
    """Put the part's name before any complaint, and `advice` after one about an error."""
    try:
        yield
    except Breach as breach:
        more = f"\n{advice}" if advice and isinstance(breach, Failure) else ""
        raise AssertionError(f"{name} {breach}{more}") from breach.__cause__


@contextmanager
def attempting(what: str) -> Iterator[None]:
    """Turn any error into a complaint that says what was being tried."""
    try:
        yield
    except Breach:
        raise
    except Exception as error:
        notes = getattr(error, "__notes__", ())
        raise Failure(
            " ".join([f"fails {what}. {type(error).__name__}: {error}", *notes])
        ) from error


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise TypeError(f"Give an instance of a Problem, such as MyProblem(); got {problem!r}.")


def through_pickle(part: Any) -> Any:
    """Return the copy that another process would get."""
    try:
        return pickle.loads(pickle.dumps(part))
    except Exception as error:
        raise Breach(
            f"cannot be pickled, as process pools need ({error}). Define functions and classes at "
            "the top level of a module, not as lambdas or within functions, and keep no open "
            "file, lock or generator in them."
        ) from error


def global_states() -> tuple[Any, Any]:
    """The states of `random` and `numpy.random`, in a form that compares with ==."""
    return random.getstate(), repr(plain(np.random.get_state(legacy=False)))


def require_no_reseeding(one: tuple[Any, Any], other: tuple[Any, Any]) -> None:
    """Compare the global states that two calls with different seeds left behind."""
    require(
        one[0] != other[0] and one[1] != other[1],
        "seeds a global random generator, so every seed would give it the same draws. Remove the "
        "call to random.seed or numpy.random.seed: the run does the seeding.",
    )


def plain(value: Any) -> Any:
    """Copy arrays and whatever holds them into lists, whose repr tells any two apart."""
    if isinstance(value, Population):
        value = vars(value)
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def snapshot(*values: Any) -> str:
    """Freeze values for an exact comparison in which NaN equals NaN."""
    return repr(plain(values))
