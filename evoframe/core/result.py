"""What a run reports: its logbook and progress as it goes, and its result at the end."""

import math
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TextIO

import numpy as np
from deap.tools import Logbook

from evoframe._support.annotations import Array
from evoframe.core.context import Context, flat_memory
from evoframe.core.deap.individual import Fitness, FitnessOrder, overrides
from evoframe.core.evaluations import Evaluations
from evoframe.core.population import CONSTRAINTS, Population, front, usable
from evoframe.core.settings import State

Entry = dict[str, Any]

_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 20


class Result:
    """What a run of `evolve` found.

    `evolve` and `Evolution.result` make it. Its individuals are copies, of the toolbox's own class.
    In a run with constraints, each has ``fitness.violation``: the sum of its constraints' values
    above 0.

    Attributes
    ----------
    best : individual or None
        The best ever evaluated; with `reevaluate`, the best by the latest scores. It is None with
        several objectives and no order among them.
    feasible : bool
        Whether `best`, or else the front, meets the constraints.
    population : list of individuals
        The last generation.
    front : list of individuals
        Those among `population` and `best` that no other dominates, by their first objective.
    logbook : deap.tools.Logbook
        For each generation: ``gen``, ``nevals``, ``evaluations`` so far, the ``best`` fitness so
        far and the population's ``mean``. With several objectives each has a column too: its
        value in the best individual or, without a fold, its best value in the population. With
        constraints, ``violation`` is that of the best, and only the feasible count in the mean.
    n_evaluations : int
    evaluations : Evaluations
        Every evaluation. Its ``to_frame()`` makes a table of them.
    stop_reason : str or None
        "generations", "evaluations", "time", "target", "stagnation", "callback", "interrupt",
        "error", or a strategy's own, such as "converged".
    memory : mapping of str to array
        What the strategy learnt.
    seed : int
        Repeats the run, also one that was given no seed.

    Examples
    --------
    >>> from evoframe import evolve, problems
    >>> result = evolve(problems.sphere(3).toolbox(), population_size=20, target=0.01, seed=0)
    >>> result.stop_reason, result.best.fitness.values[0] <= 0.01
    ('target', True)
    >>> evaluations, best = result.logbook.select("evaluations", "best")
    """

    def __init__(self, loop: Any, state: State, latest: Sequence[Population]) -> None:
        self._state, self._representation = state, loop._context.representation
        self._latest = latest  # results of batches that are not whole
        self.logbook = first_entries(loop.logbook, state.generation + 1)
        self.stop_reason: str | None = loop.stop_reason
        self.seed: int = loop._seed
        self.n_evaluations = state.n_evaluations
        self.evaluations: Evaluations = loop._record._frozen()
        self.memory = flat_memory(loop._context.memory)

    @cached_property
    def best(self) -> Any:
        """The best individual, or None with several objectives and no order among them."""
        if not self._representation.goal.ordered:
            return None
        return self._representation.individuals(self._state.best)[0]

    @cached_property
    def feasible(self) -> bool:
        """Whether `best`, or else the front, meets the constraints."""
        return bool(self._candidates.violation.min() == 0) and (
            self.best is None or bool(self._state.best.violation[0] == 0)
        )

    @cached_property
    def population(self) -> list[Any]:
        """The individuals of the last generation."""
        return self._representation.individuals(self._state.population)

    @cached_property
    def front(self) -> list[Any]:
        """The individuals that no other dominates. If none is feasible, the least infeasible."""
        representation, candidates = self._representation, self._candidates
        fitness = representation.individuals(candidates[:1])[0].fitness
        if isinstance(fitness, Fitness) or not overrides(fitness, "dominates"):
            return representation.individuals(self._front)
        candidates = candidates[usable(candidates)]
        everyone = representation.individuals(
            candidates[representation.genome._distinct(candidates.genes)]
        )
        leaders = [a for a in everyone if not any(b.fitness.dominates(a.fitness) for b in everyone)]
        return sorted(leaders, key=lambda one: one.fitness.values[0])

    @property
    def _candidates(self) -> Population:
        state = self._state
        lost = not usable(state.population).any()
        best = [state.best] if self._representation.goal.ordered or lost else []
        return Population.concatenate([*best, state.population, *self._latest])

    @property
    def _front(self) -> Population:
        representation = self._representation
        return front(self._candidates, representation.goal, representation.genome)

    def __repr__(self) -> str:
        found = (
            f"best={self.best.fitness}" if self.best is not None else f"front of {len(self.front)}"
        )
        return (
            f"<Result {found}{'' if self.feasible else ' (infeasible)'}, "
            f"{self._state.generation} generations, {self.n_evaluations} evaluations, "
            f"stop_reason={self.stop_reason!r}>"
        )


class Front(NamedTuple):
    """Solutions' objectives, with what their source knows about them."""

    objectives: Array  # a row for each solution
    feasible: Array | None = None  # a mask of the rows
    weights: tuple[float, ...] | None = None


def read_front(source: Any) -> Front:
    """Read a result of `evolve` or `minimize`, an `Evolution`, individuals or numbers.

    It raises TypeError or ValueError for anything else.
    """
    if callable(getattr(source, "result", None)):
        source = source.result()
    if isinstance(source, Mapping) and "fun" in source:
        points = np.array(source["fun"], dtype=float, ndmin=2)
        feasible = source.get("feasible", not source.get("maxcv", 0) > 0)
        return Front(points, np.full(len(points), feasible))
    source = source.front if isinstance(source, Result) else source
    # Individuals are lists of genes, which NumPy would take for their objectives. A hall of fame
    # has a length, and is no list.
    members = list(source) if hasattr(source, "__len__") and not hasattr(source, "shape") else []
    if not (members and all(hasattr(one, "fitness") for one in members)):
        return Front(np.asarray(source, dtype=float))
    fitnesses = [one.fitness for one in members]
    feasible = np.array([not getattr(fitness, "violation", 0) > 0 for fitness in fitnesses])
    points = np.array([fitness.values for fitness in fitnesses], dtype=float)
    return Front(points, feasible, fitnesses[0].weights)


def log_generation(logbook: Logbook, state: State, context: Context) -> None:
    """Describe a generation. Clock times stay out, so that equal runs have equal logs."""
    nevals = state.n_evaluations - (logbook[-1]["evaluations"] if logbook else 0)
    entry: Entry = {"gen": state.generation, "nevals": nevals, "evaluations": state.n_evaluations}
    population, best, goal = state.population, state.best, context.representation.goal
    constrained = CONSTRAINTS in best.columns
    if constrained:
        population = population[population.violation == 0]
    if goal.ordered:
        top, scores = best.score, population.score
        if constrained or isinstance(goal, FitnessOrder):  # there a score is only a rank
            top, scores = goal.score(best.objectives), goal.score(population.objectives)
        mean = _mean(scores) if top[0] < math.inf else math.inf
        if not math.isfinite(mean):
            mean = _mean(scores[np.isfinite(scores)])
        entry["best"], entry["mean"] = goal.reported(top[0]), goal.reported(mean)
        values = best.objectives[0].tolist() if len(goal.weights) > 1 or goal.fold else []
    else:
        gains = np.fmax.reduce(population.objectives * goal.signs, initial=np.nan)
        values = (gains * goal.signs).tolist()
    for name, value in zip(goal.names, values, strict=False):
        entry.setdefault(name, value)
    if constrained:
        entry["violation"] = float(best.violation[0])
    if (stats := context.settings.stats) is not None:
        entry |= stats.compile(context.representation.individuals(state.population, borrow=True))
    _append(logbook, entry)


def _mean(scores: Any) -> float:
    return np.add.reduce(scores / len(scores)) if len(scores) else -math.inf


def _append(logbook: Logbook, entry: Entry) -> None:
    """Add an entry, with the chapters of a `MultiStatistics`, and keep its columns' order."""
    if logbook.header and not logbook.chapters:  # the usual case, in a tenth of the time
        logbook.append(entry)
    else:
        logbook.record(**entry)
        logbook.header = logbook.header or list(entry)


def entry_at(logbook: Logbook, number: int) -> Entry:
    """Return an entry as it was recorded, with its chapters."""
    chapters = {name: entry_at(chapter, number) for name, chapter in logbook.chapters.items()}
    return logbook[number] | chapters


def first_entries(logbook: Logbook, count: int) -> Logbook:
    """Copy the start of a logbook."""
    copy = Logbook()
    copy.extend(logbook[:count])
    copy.header = logbook.header
    for name, chapter in logbook.chapters.items():
        copy.chapters[name] = first_entries(chapter, count)
    return copy


def as_logbook(entries: Iterable[Entry]) -> Logbook:
    """Put log entries in a DEAP logbook."""
    logbook = Logbook()
    for entry in entries:
        _append(logbook, entry)
    return logbook


class Progress:
    """A callback that reports the generation and the best fitness so far.

    On a terminal it redraws one line. Elsewhere it writes a line for each tenth of the run.

    Parameters
    ----------
    stream : text file, optional
        Standard error by default.

    Examples
    --------
    >>> import sys
    >>> from evoframe import evolve, problems
    >>> toolbox = problems.zdt1().toolbox()
    >>> result = evolve(toolbox, generations=0, callbacks=[Progress(sys.stdout)])
    [####################] generation 0, 100 evaluations
    """

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream
        self._shown = (-1, 0.0)  # the tenth of the run, and the time

    def __call__(self, run: Any) -> None:
        stream = self._stream or sys.stderr
        live, done = stream.isatty(), run.stop_reason is not None
        tenth, now = int(run.progress * 10), time.monotonic()
        pause = _REDRAW_SECONDS if live else 100 * _REDRAW_SECONDS
        if not (done or tenth != self._shown[0] or now - self._shown[1] >= pause):
            return
        self._shown = (tenth, now)
        entry = run.logbook[-1]
        bar = "#" * int(run.progress * _BAR_WIDTH)
        line = f"[{bar:.<{_BAR_WIDTH}}] generation {entry['gen']}"
        line += f", {entry['evaluations']:,} evaluations"
        if isinstance(entry.get("best"), float):
            line += f", best {entry['best']:.6g}{' (infeasible)' if entry.get('violation') else ''}"
        end = "" if live and not done else "\n"
        print(f"\r{line}\x1b[K" if live else line, end=end, file=stream, flush=True)
