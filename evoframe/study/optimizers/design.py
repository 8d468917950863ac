"""What a benchmark will run: checked contestants, problems, budgets and seeds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.messages import suggest
from evoframe._version import __version__
from evoframe.optimize import Evolution
from evoframe.study.design import whole_number
from evoframe.study.optimizers.contestants import Spec, in_words, named_contestants, run_arguments
from evoframe.study.optimizers.measures import MEASURES, OF_FRONTS
from evoframe.study.optimizers.problems import adapted, known_best, named_problems

PRECISION = 1e-8  # errors below this count as equal, as in the BBOB and CEC competitions
_REFERENCE_MARGIN = 0.1
_MOST_SEEDS = 100_000


@dataclass(frozen=True)
class Task:
    """A problem with its budget, and what is known of its answer.

    `signs` turn values into costs and back. There is one if the problem's goal orders
    individuals, and otherwise one for each objective. The last three fields are costs.
    """

    problem: Any
    budget: int
    signs: Array
    words: str
    optimum: float | None
    true_front: Array | None
    reference: Array | None

    @classmethod
    def of(cls, given: Any, max_evaluations: Any, reference: Any) -> "Task":
        problem = adapted(given)
        goal, (optimum, front) = problem.goal, known_best(given)
        budget = max_evaluations(problem) if callable(max_evaluations) else max_evaluations
        budget = whole_number("max_evaluations", budget, 1)
        words = f"{problem.genome.size:,} variables, {budget:,} evaluations"
        words += ", constrained" * (problem.constraints is not None)
        if goal.ordered:
            sign = -goal.reported(1)
            words += ", maximised" if sign < 0 else ", minimised"
            words += "" if optimum is None else f", optimum {optimum:g}"
            cost = None if optimum is None else sign * optimum
            return cls(given, budget, np.array([sign]), words, cost, None, None)
        signs, words = -goal.signs, f"{words}, {len(goal.weights)} objectives"
        front = None if front is None else front * signs
        if reference is not None:
            point = np.array(reference, float)
            if point.shape != signs.shape or not np.isfinite(point).all():
                raise ValueError(f"the reference needs {len(signs)} numbers, one an objective.")
            return cls(given, budget, signs, words, None, front, point * signs)
        return cls(given, budget, signs, words, None, front, beyond(front))

    @property
    def has_front(self) -> bool:
        return len(self.signs) > 1


def beyond(front: Array | None) -> Array | None:
    """A reference point for the hypervolume, a little worse than the front in every objective."""
    if front is None:
        return None
    span = np.ptp(front, axis=0)
    return front.max(axis=0) + _REFERENCE_MARGIN * np.where(span > 0, span, 1)


@dataclass(frozen=True)
class Contest:
    contestants: dict[str, Callable[..., Any]]
    tasks: dict[str, Task]
    seeds: list[int]
    population_size: int | None
    stop_at_optimum: bool

    @classmethod
    def of(
        cls,
        contestants: Any,
        problems: Any,
        max_evaluations: Any,
        seeds: Any,
        population_size: Any,
        reference: Any,
        stop_at_optimum: bool,
    ) -> "Contest":
        """Refuse now whatever would make every run of a contestant fail."""
        if population_size is not None:
            population_size = whole_number("population_size", population_size, 1)
        entrants, named, tasks = named_contestants(contestants), named_problems(problems), {}
        points = reference if isinstance(reference, Mapping) else dict.fromkeys(named, reference)
        for name in points.keys() - named.keys():
            raise ValueError(f"The reference names no problem: {name!r}. {suggest(name, named)}")
        for name, problem in named.items():
            try:
                tasks[name] = Task.of(problem, max_evaluations, points.get(name))
            except ValueError as error:
                raise ValueError(f"Problem {name!r}: {error}") from error
        if reference is not None and not any(task.has_front for task in tasks.values()):
            raise ValueError("A reference point is for problems with a front. Leave it out.")
        for name, contestant in entrants.items():
            if isinstance(contestant, Spec):
                _check_starts(name, contestant, tasks.values(), population_size)
        return cls(entrants, tasks, _seeds(seeds), population_size, bool(stop_at_optimum))

    @property
    def measures(self) -> tuple[str, ...]:
        fronts = any(task.has_front for task in self.tasks.values())
        return tuple(name for name in MEASURES if fronts or name not in OF_FRONTS)

    def in_words(self) -> dict[str, str]:
        budgets = sorted({task.budget for task in self.tasks.values()})
        budget = " to ".join(f"{one:,}" for one in dict.fromkeys((budgets[0], budgets[-1])))
        protocol = f"{len(self.seeds)} run{'s' * (len(self.seeds) > 1)} of {budget} evaluations"
        protocol += f", population {self.population_size}" if self.population_size else ""
        protocol += ", ended at the optimum" * self.stop_at_optimum
        return {
            "Protocol": protocol,
            "Seeds": ", ".join(map(str, self.seeds[:100])) + " …" * (len(self.seeds) > 100),
            **{f"Contestant {name}": in_words(one) for name, one in self.contestants.items()},
            **{f"Problem {name}": task.words for name, task in self.tasks.items()},
            "Versions": f"evoframe {__version__}, NumPy {np.__version__}",
        }


def _seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, Integral) or not isinstance(seeds, Iterable):
        seeds = range(whole_number("seeds", seeds, 1))
    seeds = seeds if isinstance(seeds, range) else list(seeds)
    if not 0 < len(seeds) <= _MOST_SEEDS or len(set(seeds)) < len(seeds):
        raise ValueError(f"Give from 1 to {_MOST_SEEDS:,} seeds, each of them once.")
    return [whole_number("A seed", seed, 0) for seed in seeds]


def _check_starts(name: str, spec: Spec, tasks: Iterable[Task], size: int | None) -> None:
    """A spec that suits only some of the problems just fails its runs on the others."""
    errors = []
    for task in tasks:
        try:
            arguments = run_arguments(spec, adapted(task.problem), size)
            Evolution(**arguments, max_evaluations=task.budget, seed=0)
        except (ValueError, TypeError) as error:
            errors.append(error)
        else:
            return
    raise ValueError(f"Contestant {name!r} cannot start: {errors[0]}") from errors[0]
