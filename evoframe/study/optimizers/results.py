"""Comparing optimisers: `benchmark`, its results, and their plots."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import combinations, count, product
from typing import Any, NamedTuple

import moocore
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter
from scipy.stats import mannwhitneyu

from evoframe._support.arrays import Array
from evoframe._support.files import PathLike
from evoframe._support.messages import suggest
from evoframe.report import canvas
from evoframe.report.document import Picture, Table, number
from evoframe.report.runs import median_band, quartiles
from evoframe.study.cells import Cell, CellStore, Failure, RunRecord, Watcher, run_cells
from evoframe.study.fingerprint import fingerprint, ignoring_side_effects
from evoframe.study.optimizers.plan import PRECISION, BenchmarkPlan, Setup, beyond
from evoframe.study.optimizers.runs import measure_fronts, run_cell
from evoframe.study.results import MEASURES, Measure, Results, checked_measure, dot_rows, with_holm
from evoframe.study.statistics import ALPHA, TooFewToRankError

_SETTLED = 0.02  # the share of the budget after which a curve must fit on a linear axis
_ABOVE_OPTIMUM = np.logspace(2, -8, 51)  # BBOB's targets
_SHARES_OF_GAP = np.logspace(0, -4, 51)
_PAIRING = ["problem", "contestant"]


class Curve(NamedTuple):
    """The best cost so far, at each count of evaluations where it fell."""

    evaluations: Array
    costs: Array

    def times(self, targets: Array) -> Array:
        """The evaluations that each target took; infinite if it was never reached."""
        return np.append(self.evaluations, np.inf)[np.searchsorted(-self.costs, -targets)]


class ProblemResults:
    """The finished runs on one problem, on a common scale.

    A front's cost is minus its hypervolume. `sign` turns a cost into a value.
    """

    def __init__(self, setup: Setup, runs: Mapping[Cell, RunRecord]) -> None:
        self.setup, self.runs, self.reference = setup, runs, setup.reference
        self.sign = -1.0 if setup.has_front else float(setup.signs[0])
        self.shown = "Hypervolume" if setup.has_front else "Error" if self.has("error") else "Value"
        self.distances: dict[Cell, dict[str, float | None]] = {}
        if setup.has_front and self.reference is None:
            fronts = [run.front(len(setup.signs)) for run in runs.values() if run.costs]
            self.reference = beyond(moocore.filter_dominated(np.vstack(fronts)) if fronts else None)
        self.curves = {cell: self._curve(cell, run) for cell, run in runs.items()}
        self.targets = self._targets()

    def has(self, measure: str) -> bool:
        """Whether a run on this problem has that measure, given a feasible point."""
        setup = self.setup
        needs = {"error": setup.optimum, "igd": setup.true_front, "igd_plus": setup.true_front}
        return setup.has_front if measure == "hypervolume" else needs.get(measure, 0) is not None

    def measured(self, cell: Cell) -> dict[str, object]:
        """One run's part of the tidy table."""
        curve, optimum = self.curves[cell], self.setup.optimum
        cost = curve.costs[-1] if len(curve.costs) else np.nan
        found = {
            "value": self.sign * cost + 0.0,
            "error": np.nan if optimum is None else cost - optimum,
            "targets": np.isfinite(curve.times(self.targets)).mean(),
            **self.distances.get(cell, {}),
        }
        return found | {"hypervolume": found["value"] if self.setup.has_front else np.nan}

    def steps(self, contestant: str) -> list[tuple[Array, Array]]:
        """A contestant's curves as they are shown, from the first evaluation to the last."""
        shown, optimum = [], self.setup.optimum
        for curve in (curve for cell, curve in self.curves.items() if cell[1] == contestant):
            costs = np.append(np.inf, curve.costs)
            costs = np.append(costs, costs[-1])
            values = self.sign * costs if optimum is None else (costs - optimum).clip(PRECISION)
            shown.append((np.r_[0, curve.evaluations, self.setup.budget], values))
        return shown

    def _curve(self, cell: Cell, run: RunRecord) -> Curve:
        found_at, costs = np.array(run.found_at, int), np.array(run.costs)
        if self.reference is None or not run.costs:
            return Curve(found_at, costs.ravel())
        known, true_front = run.indicators, self.setup.true_front
        if known is None or known.get("against") != fingerprint((self.reference, true_front)):
            known = measure_fronts(found_at, costs, self.reference, true_front)
        self.distances[cell] = {name: known[name] for name in ("igd", "igd_plus")}
        return Curve(np.unique(found_at), -np.maximum.accumulate(known["hypervolume"]))

    def _targets(self) -> Array:
        """Without an optimum, they close the gap from a usual start to the best of any run."""
        if self.setup.optimum is not None:
            return self.setup.optimum + _ABOVE_OPTIMUM
        ends = np.array([one.costs[[0, -1]] for one in self.curves.values() if len(one.costs)])
        if not len(ends) or (self.setup.has_front and not ends.any()):  # no run has any volume
            return np.full(len(_SHARES_OF_GAP), -np.inf)
        best = ends[:, 1].min()
        return best + (np.median(ends[:, 0]) - best) * _SHARES_OF_GAP


def _targets_picture(shares: pd.DataFrame) -> Picture:
    figure = canvas.blank((9.5, 4.1))
    ax = canvas.prepared(figure.add_subplot())
    ax.set_xscale("log")
    shares = shares[shares.index >= shares.index[-1] / 300]  # little happens before
    for index, name in enumerate(shares):
        ax.plot(shares.index, shares[name], label=canvas.plain(name))
        _mark_last_line(ax, index)
    ax.set(xlabel="Evaluations", ylabel="Share of targets reached", ylim=(0, None))
    ax.margins(x=0)
    canvas.side_legend(ax)
    note = (
        "Over all problems and runs. A problem's 51 targets lie from 100 to 10⁻⁸ above its optimum "
        "or, if that is unknown, lead from a usual first value to the best that any run found."
    )
    return Picture("targets", "Targets reached", note, figure)


def _convergence_picture(problems: Mapping[str, ProblemResults], names: Sequence[str]) -> Picture:
    figure, panels = canvas.panels(problems, 2.9)
    for ax, problem in zip(panels.values(), problems.values(), strict=False):
        budget, settled = problem.setup.budget, [np.empty(0)]
        for index, name in enumerate(names):
            if steps := problem.steps(name):
                median_band(ax, steps, label=name, index=index)
                _mark_last_line(ax, index)
            settled += [y[(x >= _SETTLED * budget) & np.isfinite(y)] for x, y in steps]
        values = _value_axis(ax, "y", problem, settled)
        if ax.get_yscale() == "linear" and len(values) and (span := np.ptp(values)):
            ax.set_ylim(values.min() - 0.05 * span, values.max() + 0.05 * span)
        ax.set_xlim(0, budget)
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        ax.locator_params(axis="x", nbins=5)
        ax.set_xlabel("Evaluations", fontsize=9)
    _legend(figure, names)
    note = "The line is the median of the runs' best so far, and the band lies between the "
    note += "quartiles. Only feasible points count."
    return Picture("convergence", "Best so far against evaluations", note, figure)


def _final_picture(problems: Mapping[str, ProblemResults], names: Sequence[str]) -> Picture:
    figure, panels = canvas.panels(problems, 0.9 + 0.26 * len(names))
    for ax, problem in zip(panels.values(), problems.values(), strict=False):
        finals = {name: [y[-1] for _, y in problem.steps(name)] for name in names}
        dot_rows(ax, finals, np.median)
        _value_axis(ax, "x", problem, list(finals.values()))
    note = "A dot is a run that found a feasible point; the stroke is the median."
    return Picture("final", "Each run's final value", note, figure)


def _front_pictures(problems: Mapping[str, ProblemResults], names: Any) -> Iterator[Picture]:
    if not (shown := {name: one for name, one in problems.items() if len(one.setup.signs) == 2}):
        return
    figure, panels = canvas.panels(shown, 3.2)
    for ax, problem in zip(panels.values(), shown.values(), strict=False):
        signs = problem.setup.signs
        if (true_front := problem.setup.true_front) is not None:
            ax.plot(*(true_front * signs).T, ".", ms=3, color=canvas.FAINT, zorder=1)
        for index, name in enumerate(names):
            own = [(c.costs, cell) for cell, c in problem.curves.items() if cell[1] == name]
            if ends := sorted((costs[-1], cell) for costs, cell in own if len(costs)):
                front = problem.runs[ends[len(ends) // 2][1]].front(2) * signs
                x, y = front[canvas.some_rows(len(front), 200)].T
                ax.scatter(x, y, s=9, linewidths=0, alpha=0.8, **canvas.look(index))
        ax.set_xlabel("First objective", fontsize=9)
        ax.set_ylabel("Second objective", fontsize=9)
    _legend(figure, names)
    note = "Each contestant's run of median hypervolume. The true front is grey, if it is known."
    yield Picture("fronts", "Fronts of two objectives", note, figure)


def _value_axis(ax: Axes, side: str, problem: ProblemResults, parts: Sequence[Any]) -> Array:
    """Label the axis of values, and scale it to the finite ones of `parts`, which are returned."""
    values, axis = np.concatenate(parts), getattr(ax, f"{side}axis")
    values, has_error = values[np.isfinite(values)], problem.has("error")
    if (has_error or problem.sign > 0) and len(values) and 0 < 20 * values.min() < values.max():
        ax.set(**{f"{side}scale": "log"})
    axis.set_label_text(problem.shown, fontsize=9)
    return values


def _mark_last_line(ax: Axes, index: int) -> None:
    """A few markers tell the lines apart in grey."""
    every = 0.2 if np.isfinite(ax.lines[-1].get_ydata()).any() else None
    ax.lines[-1].set(markevery=every, markersize=5, **canvas.look(index))


def _legend(figure: Figure, names: Sequence[str]) -> None:
    handles = [Line2D([], [], **canvas.look(index)) for index in range(len(names))]
    canvas.share_legend(figure, handles, [canvas.plain(name) for name in names])


def benchmark(
    contestants: Mapping[str, Any] | Sequence[Any],
    problems: Mapping[str, Any] | Sequence[Any],
    *,
    max_evaluations: int | Callable[[Any], int] = 10_000,
    seeds: int | Iterable[int] = 15,
    population_size: int | None = None,
    reference: Sequence[float] | Mapping[str, Sequence[float]] | None = None,
    stop_at_optimum: bool = False,
    store: PathLike | None = None,
    n_jobs: int | None = None,
    progress: bool | Watcher = False,
) -> "Benchmark":
    """Run every optimiser on every problem, from the same seeds and with the same budget.

    Evaluations are counted and scored outside the contestant. It is stopped when its budget is
    spent, and its result is the best feasible point that it evaluated, whatever it returns.

    Parameters
    ----------
    contestants : list, or dict of name to contestant
        Each is one of these:

        - a strategy's name with parts and parameters, such as ``"ga:mate=sbx:mate.eta=15"``,
          ``"de:population_size=40"`` or ``"shade:islands=4:islands.interval=5"``;
        - a function of a ``problem`` that returns a toolbox made from ``problem.toolbox()``;
        - a strategy, which is a function whose argument is called ``toolbox``;
        - a function ``(f, bounds, budget, seed)`` that minimises `f`. `bounds` has a (low, high)
          for each variable, and `f` takes a point, or an array with one in each row. If the
          function has a parameter ``constraints``, a constrained problem passes there a function
          like `f`, whose values are at most 0 where they are met.
    problems : list, or dict of name to problem
        Each is a `Problem`, one of pymoo's, or a name with parameters: ours or a plug-in's, as
        in ``"rastrigin:dimensions=10"``; ``"pymoo:g1"``; or ``"bbob"`` for that suite, whose
        ``function``, ``instance`` and ``dimensions`` are numbers or lists. A problem's attribute
        ``optimum`` or ``true_front``, if it has one, is what the runs are measured against.
    max_evaluations : int or callable, default 10,000
        The budget of a run, or a function that gives it for a `Problem`.
    seeds : int or list of int, default 15
        The runs of each contestant on each problem. A number *n* means the seeds 0 to *n* − 1.
    population_size : int, optional
        For every toolbox whose spec gives none. By default, the strategy's or the problem's.
    reference : list of float, or dict of problem's name to list of float, optional
        The point from which hypervolumes are measured. By default it lies a tenth of the front's
        extent beyond the true front, or beyond that of all runs together if that is unknown.
    stop_at_optimum : bool, default False
        End a run once it is within 10⁻⁸ of a known optimum, which saves time.
    store, n_jobs, progress
        As in `compare`. A cell is a whole run.

    Returns
    -------
    Benchmark
        Runs that fail are listed in its ``failures``, with one warning; the others still run.

    Examples
    --------
    >>> import numpy as np
    >>> def guess(f, bounds, budget, seed):
    ...     low, high = np.transpose(bounds)
    ...     f(np.random.default_rng(seed).uniform(low, high, (budget, len(low))))
    >>> result = benchmark(["de", guess], ["sphere:dimensions=3"], max_evaluations=2000, seeds=3)
    >>> result.table().iloc[0].idxmin()
    'de'
    """
    plan = BenchmarkPlan(
        contestants, problems, max_evaluations, seeds, population_size, reference, stop_at_optimum
    )
    return run_plan(plan, store, n_jobs, progress)


def run_plan(plan: BenchmarkPlan, store: Any, n_jobs: int | None, progress: Any) -> "Benchmark":
    cells = list(product(plan.setups, plan.contestants, plan.seeds))
    folder = None if store is None else CellStore(store)
    keys = plan.keys(cells) if folder else {}
    code = [*plan.contestants.values(), *(setup.problem for setup in plan.setups.values())]
    with ignoring_side_effects(code):
        records = run_cells(partial(run_cell, plan), cells, keys, folder, n_jobs, progress)
    return Benchmark(plan, records)


class Benchmark(Results):
    """The results of `benchmark`.

    Where a method takes a `measure`, it is ``"value"`` (the default), ``"error"``, ``"targets"``,
    ``"seconds"`` or ``"overhead"``, and for fronts also ``"hypervolume"``, ``"igd"`` or
    ``"igd_plus"``.

    Attributes
    ----------
    runs : DataFrame
        A row for each ``problem``, ``contestant`` and ``seed``, with these columns:

        - ``value``: the best of the feasible points, in the problem's own terms, or the
          hypervolume of their front. It is NaN if there was none.
        - ``error``: how much worse that is than the optimum, where the optimum is known.
        - ``targets``: the share of the problem's 51 targets that the run reached.
        - ``feasible``, and the least ``violation`` of any point.
        - ``evaluations``, the run's wall time in ``seconds``, and its ``overhead``: the
          seconds of CPU time spent outside the problem's evaluation.
        - ``hypervolume``, ``igd`` and ``igd_plus``, if any problem has a front.
        - ``warning`` and ``failure``: the first message, or an empty string.
    curves : DataFrame
        Each run's best ``value`` and its ``error``, at each count of ``evaluations`` where they
        improved.
    summary : DataFrame
        Indexed by problem and contestant: the mean of ``targets``, the share of runs that were
        ``feasible``, the number that ``failed``, the quartiles ``q1`` and ``q3`` of the value,
        and the median of each other measure. A run with no feasible point counts as
        infinitely bad.
    contestants, problems, measures : tuple of str
    settings : dict of str to str
        The protocol, the contestants and the problems, in words.
    """

    _STEM, _ROW, _COLUMN = "benchmark", "problem", "contestant"
    _TEST = "rank_sum_tests", "Mann–Whitney rank-sum test"

    def __init__(self, plan: BenchmarkPlan, records: Mapping[Cell, RunRecord | Failure]) -> None:
        self.contestants, self.problems = tuple(plan.contestants), tuple(plan.setups)
        self.measures, self.settings = plan.measures, plan.in_words()
        finished = {cell: run for cell, run in records.items() if isinstance(run, RunRecord)}
        self._problems: dict[str, ProblemResults] = {}
        for name, setup in plan.setups.items():
            own = {cell: run for cell, run in finished.items() if cell[0] == name}
            results = self._problems[name] = ProblemResults(setup, own)
            if results.reference is not None:
                point = ", ".join(f"{one:.4g}" for one in results.reference * results.setup.signs)
                self.settings[f"Problem {name}"] += f", hypervolume from ({point})"
        rows = [
            dict(zip(RunRecord.NAMES, cell, strict=True))
            | {"feasible": False, "evaluations": 0, "warning": "", "failure": ""}
            | record.measures()
            | (self._problems[cell[0]].measured(cell) if cell in finished else {})
            for cell, record in records.items()
        ]
        numbers = (*self.measures, "violation")
        columns = [*RunRecord.NAMES, *numbers, "feasible", "evaluations", "warning", "failure"]
        self.runs = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(numbers, float))
        self._cells = self.runs
        self.summary = self._summary()
        # Two samples of n runs that do not overlap have p = 2 / C(2n, n), before the adjustment.
        n_pairs = math.comb(len(self.contestants), 2)
        needed = next(n for n in count(2) if 2 * n_pairs / math.comb(2 * n, n) < ALPHA)
        if len(plan.seeds) < needed:
            self._caveat = f"An exact test needs at least {needed} seeds to reach p < 0.05 here."

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each run's best value and its error, at each count of evaluations where they improved."""
        rows = [
            (*cell, count, results.sign * cost + 0.0, cost - optimum)
            for results in self._problems.values()
            for optimum in [np.nan if results.setup.optimum is None else results.setup.optimum]
            for cell, curve in results.curves.items()
            for count, cost in zip(curve.evaluations.tolist(), curve.costs.tolist(), strict=True)
        ]
        return pd.DataFrame(rows, columns=[*RunRecord.NAMES, "evaluations", "value", "error"])

    def best(self, problem: str, contestant: str, seed: int) -> Array | None:
        """Return what one run found.

        Returns
        -------
        array or None
            The genes of its best feasible point, as the problem's ``decode`` takes them, or None
            if it had none. For a problem with a front, the objectives of the feasible points that
            no other dominates, one in each row.
        """
        if problem not in self._problems:
            raise ValueError(f"There is no problem {problem!r}. {suggest(problem, self.problems)}")
        results = self._problems[problem]
        if (run := results.runs.get((problem, contestant, seed))) is None:
            raise ValueError(f"{contestant!r} finished no run on {problem!r} with seed {seed}.")
        if results.setup.has_front:
            return run.front(len(results.setup.signs)) * results.setup.signs
        return None if run.solution is None else np.array(run.solution)

    def targets_reached(self) -> pd.DataFrame:
        """Return the share of targets reached over all problems and runs, against evaluations.

        Returns
        -------
        DataFrame
            A column for each contestant, indexed by up to 200 counts of evaluations. A run that
            failed reached no target.
        """
        budget = max(results.setup.budget for results in self._problems.values())
        counts = np.unique(np.geomspace(1, budget, 200).round().astype(int))
        shares = {name: np.zeros(len(counts)) for name in self.contestants}
        for results in self._problems.values():
            for cell, curve in results.curves.items():
                times = curve.times(results.targets)
                shares[cell[1]] += (times <= counts[:, None]).mean(axis=1)
        each = len(self.runs) / len(self.contestants)
        return pd.DataFrame(shares, pd.Index(counts, name="evaluations")) / each

    def rank_sum_tests(self, measure: str | None = None) -> pd.DataFrame:
        """Test each pair of contestants on each problem by the Mann–Whitney rank-sum test.

        Runs without a feasible point rank last, by their violation. Errors below 10⁻⁸ are equal.

        Returns
        -------
        DataFrame
            ``problem``, ``contestant``, ``other``, the chance that a run of the first is
            ``better`` than one of the other (ties count half), ``p``, and ``p_holm``, which is
            adjusted for the pairs on that problem.
        """
        places, rows = self._places(measure), []
        for problem, runs in self.runs.groupby("problem", sort=False):
            samples = dict(iter(places[runs.index].groupby(runs["contestant"])))
            for first, other in combinations(self.contestants, 2):
                a, b, better, p = samples[first].dropna(), samples[other].dropna(), np.nan, np.nan
                if len(a) and len(b):
                    wins, p = mannwhitneyu(b, a)
                    better, p = wins / (len(a) * len(b)), np.nan_to_num(p, nan=1.0)
                rows.append((problem, first, other, better, p))
        return with_holm(rows, [*_PAIRING, "other", "better", "p"])

    def _summary(self) -> pd.DataFrame:
        rows = {}
        for pairing, runs in self.runs.groupby(_PAIRING, sort=False):
            done = runs[runs["failure"] == ""]
            spreads = {name: self._quartiles(done, pairing[0], name) for name in self.measures}
            rows[pairing] = {name: three[1] for name, three in spreads.items()} | {
                "targets": done["targets"].mean(),
                "q1": spreads["value"][0],
                "q3": spreads["value"][2],
                "feasible": done["feasible"].mean(),
                "failed": len(runs) - len(done),
            }
        return pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows, names=_PAIRING))

    def _quartiles(self, runs: pd.DataFrame, problem: str, measure: str) -> Array:
        values = runs[measure].to_numpy()
        if self._problems[problem].has(measure):
            values = np.where(np.isnan(values), self._sign(problem, measure) * np.inf, values)
        return np.array(quartiles(values)) if len(values) else np.full(3, np.nan)

    def _sign(self, problem: str, measure: str) -> float:
        """1 where less is better, and −1 where more is."""
        return self._problems[problem].sign if measure == "value" else MEASURES[measure].sign

    def _places(self, measure: str | None) -> pd.Series:
        """Each run's rank among the runs on its problem; NaN where it has no such measure."""
        measure, places = checked_measure(measure, self.measures), []
        for problem, runs in self.runs[self.runs["failure"] == ""].groupby("problem", sort=False):
            results = self._problems[problem]
            if results.has(measure):
                losses = runs[measure] * self._sign(problem, measure)
                if measure in ("value", "error") and results.setup.optimum is not None:
                    losses = runs["error"].clip(lower=PRECISION)
                last = runs["violation"][losses.isna()].rank(na_option="bottom") + losses.count()
                places.append(losses.rank().fillna(last))
        return (pd.concat(places) if places else pd.Series(dtype=float)).reindex(self.runs.index)

    def _losses(self, measure: str) -> pd.DataFrame:
        runs = self.runs.assign(place=self._places(measure))
        return self._unstacked(runs.groupby(_PAIRING)["place"].mean())

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"": self.runs, "-summary": self.summary.reset_index(), "-curves": self.curves}

    def _scores(self, measure: str, brief: bool) -> Iterator[Table]:
        yield from (self._final_values(), self._overview(measure))
        if any(results.has("igd") for results in self._problems.values()):
            for name in ("igd", "igd_plus"):
                yield self._by_row(name, "The median distance from the true front.")
        if len(self.problems) > 1 and not brief:
            yield self._by_row("targets", "The mean over the runs.")

    def _pictures(self, measure: str) -> Iterator[Picture]:
        yield _targets_picture(self.targets_reached())
        yield _convergence_picture(self._problems, self.contestants)
        yield _final_picture(self._problems, self.contestants)
        yield from _front_pictures(self._problems, self.contestants)

    def _overview(self, measure: str) -> Table:
        """A row for each contestant."""
        runs = self.runs[self.runs["failure"] == ""].groupby("contestant")
        means = runs.mean(numeric_only=True).reindex(self.contestants)
        columns = {MEASURES["targets"]: self.targets_reached().iloc[-1]}
        with suppress(TooFewToRankError):
            columns[Measure("Mean rank", 1, 2)] = self.ranking(measure).ranks.reindex(means.index)
        if (means["feasible"] < 1).any():
            columns[Measure("Share feasible", -1, 2)] = means["feasible"]
        columns[Measure("Evaluations", 0, 0)] = means["evaluations"]
        columns[MEASURES["seconds"]] = means["seconds"]
        columns[Measure("Overhead (µs)", 1, 1)] = 1e6 * means["overhead"] / means["evaluations"]
        note = (
            "Means over all runs. Overhead is the CPU time that a contestant spends on each "
            "evaluation, outside the problem."
        )
        rows = zip(self.contestants, *map(self._written, columns.values(), columns), strict=True)
        return self._table("Contestants", ["Contestant", *(m.title for m in columns)], rows, note)

    def _final_values(self) -> Table:
        rows = []
        for problem, results in self._problems.items():
            summary = self.summary.loc[problem].loc[list(self.contestants)]
            medians, sign, spreads = summary["value"], results.sign, summary["q3"] - summary["q1"]
            if results.has("error"):
                medians, spreads = (s.mask(s < PRECISION, 0) for s in (summary["error"], spreads))
                sign = 1
            texts = self._written(medians, Measure("", sign, None), problem)
            cells = [
                type(text)(f"{text} ({number(spread)})") if np.isfinite(spread) else text
                for text, spread in zip(texts, spreads, strict=True)
            ]
            good = "low" if sign > 0 else "high"
            rows.append([problem, f"{results.shown.lower()}, {good} is good", *cells])
        note = "The median of the runs, with the interquartile range in brackets; the best is bold."
        if any(results.has("error") for results in self._problems.values()):
            note += f" An error is the distance from the optimum, and 0 below {PRECISION:g}."
        header = ["Problem", "Measure", *self.contestants]
        return self._table("Final values", header, rows, note, n_labels=2)
