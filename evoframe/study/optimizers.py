"""Comparing optimisers on the same problems, seeds and budget."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any

import moocore
import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter
from scipy.stats import mannwhitneyu

from evoframe._support.annotations import Array, Count, check_value
from evoframe._support.files import PathLike
from evoframe._support.messages import counted, suggest
from evoframe._version import __version__
from evoframe.report import canvas
from evoframe.report.document import Element, Picture, Table, number
from evoframe.report.runs import median_band, quartiles
from evoframe.study.base import MEASURES, BaseStudy, Measure, checked_measure
from evoframe.study.cells import Cell, RunRecord, Seed, Watcher, named_once
from evoframe.study.contestants import Contestant, measure_fronts, name_of, run_cell
from evoframe.study.fingerprint import fingerprint, fingerprint_with_sources, storable
from evoframe.study.problems import PRECISION, Setup, beyond, named_problems

_MOST_SEEDS = 100_000
_FIRST_SHOWN = 0.02  # of the budget; the first values would crowd the others into a line
_ABOVE_OPTIMUM = np.logspace(2, -8, 51)  # BBOB's targets
_SHARES_OF_GAP = np.logspace(0, -4, 51)
_OF_FRONTS = ("hypervolume", "igd", "igd_plus")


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
    return Benchmark(
        contestants, problems, max_evaluations, seeds, population_size, reference, stop_at_optimum
    )._run(store, n_jobs, progress)


class Benchmark(BaseStudy):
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

    def __init__(
        self,
        contestants: Any,
        problems: Any,
        max_evaluations: Any,
        seeds: Any,
        population_size: int | None,
        reference: Any,
        stop_at_optimum: bool,
    ) -> None:
        check_value("population_size", population_size, Count | None)
        is_one = isinstance(contestants, str) or callable(contestants)
        named = named_once([contestants] if is_one else contestants, "contestants", name_of)
        self._columns = {name: Contestant(name, named[name], population_size) for name in named}
        named, self._rows, seeds = named_problems(problems), {}, _seeds(seeds)
        points = reference if isinstance(reference, Mapping) else dict.fromkeys(named, reference)
        for name in points.keys() - named.keys():
            raise ValueError(f"The reference names no problem: {name!r}. {suggest(name, named)}")
        for name, one in named.items():
            try:
                self._rows[name] = Setup(one, max_evaluations, points.get(name), stop_at_optimum)
            except ValueError as error:
                raise ValueError(f"Problem {name!r}: {error}") from error
        fronts = any(setup.has_front for setup in self._rows.values())
        if reference is not None and not fronts:
            raise ValueError("A reference point is for problems with a front. Leave it out.")
        for name, contestant in self._columns.items():
            contestant.check_starts(name, self._rows.values())
        self.contestants, self.problems = tuple(self._columns), tuple(self._rows)
        self.measures = ("value", "error", "targets", *_OF_FRONTS * fronts, "seconds", "overhead")
        self._planned = list(product(self.problems, self.contestants, seeds))
        self._work = partial(run_cell, self._rows, self._columns)
        budgets = [setup.budget for setup in self._rows.values()]
        budget = " to ".join(f"{one:,}" for one in sorted({min(budgets), max(budgets)}))
        protocol = f"{counted(len(seeds), 'run')} of {budget} evaluations"
        protocol += f", population {population_size}" if population_size else ""
        self.settings = {
            "Protocol": protocol + ", ended at the optimum" * bool(stop_at_optimum),
            "Seeds": ", ".join(map(str, seeds[:100])) + " …" * (len(seeds) > 100),
            **{f"Contestant {name}": str(one) for name, one in self._columns.items()},
            **{f"Problem {name}": setup.words for name, setup in self._rows.items()},
            "Versions": f"evoframe {__version__}, NumPy {np.__version__}",
        }

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each run's best value and its error, at each count of evaluations where they improved."""
        rows = [
            (*cell, count, *self._rows[cell[0]].value_and_error(cost))
            for cell, curve in self._curves.items()
            for count, cost in zip(*curve, strict=True)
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
        if (setup := self._rows.get(problem)) is None:
            raise ValueError(f"There is no problem {problem!r}. {suggest(problem, self.problems)}")
        if (run := self._records.get((problem, contestant, seed))) is None:
            raise ValueError(f"{contestant!r} finished no run on {problem!r} with seed {seed}.")
        if setup.has_front:
            return run.front(len(setup.signs)) * setup.signs
        return None if run.solution is None else np.array(run.solution)

    def targets_reached(self) -> pd.DataFrame:
        """Return the share of targets reached over all problems and runs, against evaluations.

        Returns
        -------
        DataFrame
            A column for each contestant, indexed by up to 200 counts of evaluations. A run that
            failed reached no target.
        """
        budget = max(setup.budget for setup in self._rows.values())
        counts = np.unique(np.geomspace(1, budget, 200).round().astype(int))
        shares = {name: np.zeros(len(counts)) for name in self.contestants}
        for cell, times in self._times.items():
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

        def test(problem: str, one: pd.Series, other: pd.Series) -> tuple[float, float]:
            if not (n_pairs := one.count() * other.count()):
                return np.nan, np.nan
            wins, p = mannwhitneyu(other.dropna(), one.dropna())
            return wins / n_pairs, np.nan_to_num(p, nan=1.0)

        return self._test_pairs(self._places(measure), test, "better")

    def _keys(self) -> dict[Cell, str]:
        # Whoever works on an operator in a checkout changes the toolboxes, and not the version.
        folders = (Path(str(files(f"evoframe.{name}"))) for name in ("core", "operators"))
        ours = {path.read_bytes() for folder in folders for path in folder.rglob("*.py")}
        who = {
            name: one.given if one.is_plain else (one, ours) for name, one in self._columns.items()
        }
        # A reference point only rescores a run.
        what = {name: (one.problem, one.budget, one.stops) for name, one in self._rows.items()}
        rows, columns = (storable(named, fingerprint_with_sources) for named in (what, who))
        return {
            (problem, contestant, seed): fingerprint((rows[problem], columns[contestant], seed))
            for problem, contestant, seed in self._planned
            if problem in rows and contestant in columns
        }

    def _tabulate(self, records: Mapping[Cell, RunRecord]) -> None:
        self._records, self._curves, self._times = records, dict[Cell, Any](), dict[Cell, Array]()
        found = {cell: {"feasible": False, "evaluations": 0} for cell in self._planned}
        for problem in self.problems:
            found |= self._measured(problem, {c: r for c, r in records.items() if c[0] == problem})
        columns = (*self.measures, "violation", "feasible", "evaluations")
        runs = self._table_of(found, RunRecord.NAMES, columns).astype({"violation": float})
        self.runs = self._cells = runs
        done = runs[["targets", "feasible"]].astype(float).where(runs["failure"] == "")
        filled = self._by_pairing(pd.DataFrame({one: self._filled(one) for one in self.measures}))
        self.summary = filled.median().assign(
            q1=filled["value"].agg(_quartile, 0),
            q3=filled["value"].agg(_quartile, 2),
            **self._by_pairing(done).mean(),
            failed=self._by_pairing(runs["failure"] != "").sum(),
        )

    def _measured(self, problem: str, runs: Mapping[Cell, RunRecord]) -> dict[Cell, Any]:
        """Return the measures of a problem's runs, and keep their curves of the best cost so far.

        A front's cost is minus its hypervolume.
        """
        setup, found = self._rows[problem], {cell: run.measures() for cell, run in runs.items()}
        feasible = {cell: run for cell, run in runs.items() if run.costs}
        if setup.has_front and setup.reference is None and feasible:
            fronts = [run.front(len(setup.signs)) for run in feasible.values()]
            setup.reference = beyond(moocore.filter_dominated(np.vstack(fronts)))
        if setup.reference is not None:
            point = ", ".join(f"{one:.4g}" for one in setup.reference * setup.signs)
            self.settings[f"Problem {problem}"] += f", hypervolume from ({point})"
        for cell, run in runs.items():
            counts, costs, known = np.array(run.found_at, int), np.array(run.costs), run.indicators
            if setup.has_front and run.costs:
                against = fingerprint((setup.reference, setup.true_front))
                if known is None or known.get("against") != against:
                    known = measure_fronts(counts, costs, setup)
                counts, costs = np.unique(counts), -np.maximum.accumulate(known["hypervolume"])
                found[cell] |= known | {"hypervolume": max(known["hypervolume"])}
            self._curves[cell] = counts, costs.ravel()
        targets = _targets(setup, [self._curves[cell][1] for cell in feasible])
        for cell, own in found.items():
            counts, costs = self._curves[cell]
            self._times[cell] = np.append(counts, np.inf)[np.searchsorted(-costs, -targets)]
            own["targets"] = np.isfinite(self._times[cell]).mean()
            own["value"], own["error"] = setup.value_and_error(costs[-1] if len(costs) else np.nan)
        return found

    def _signs(self, measure: str) -> pd.Series:
        """For each run, 1 if less is better, −1 if more is, and NaN if it has no such measure."""
        signs = {
            name: setup.sign if measure == "value" else MEASURES[measure].sign
            for name, setup in self._rows.items()
            if setup.has(measure)
        }
        return self.runs["problem"].map(signs).where(self.runs["failure"] == "").astype(float)

    def _filled(self, measure: str) -> pd.Series:
        """A column of `runs`, in which a run without a feasible point is infinitely bad."""
        return self.runs[measure].fillna(self._signs(measure) * np.inf)

    def _places(self, measure: str | None) -> pd.Series:
        """Each run's rank among the runs on its problem; NaN where it has no such measure."""
        measure, runs = checked_measure(measure, self.measures), self.runs
        losses = self._filled(measure) * self._signs(measure)
        if measure in ("value", "error"):
            losses = runs["error"].clip(lower=PRECISION).fillna(losses)
        violations = runs["violation"].fillna(np.inf).where(losses == np.inf, 0)
        return runs.groupby([losses, violations]).ngroup().groupby(runs["problem"]).rank()

    def _losses(self, measure: str) -> pd.DataFrame:
        return self._unstacked(self._by_pairing(self._places(measure)).mean())

    def _more_tables(self) -> dict[str, pd.DataFrame]:
        return {"summary": self.summary.reset_index(), "curves": self.curves}

    def _scores(self, measure: str, pictures: bool, brief: bool) -> Iterator[Element]:
        yield self._final_values()
        if pictures:
            yield from (self._targets_picture(), self._convergence_picture(), self._final_picture())
            if problems := [name for name, setup in self._rows.items() if len(setup.signs) == 2]:
                yield self._fronts_picture(problems)
        names = [measure, "igd", "igd_plus", *(() if brief else ("targets", "seconds", "overhead"))]
        for name in dict.fromkeys(names):
            if name != "value" and any(setup.has(name) for setup in self._rows.values()):
                yield self._by_row(name, "Means." if name == "targets" else "Medians.")

    def _final_values(self) -> Table:
        rows = []
        for problem, setup in self._rows.items():
            summary = self.summary.loc[problem]
            medians, sign, spreads = summary["value"], setup.sign, summary["q3"] - summary["q1"]
            if setup.has("error"):
                medians, spreads = (s.mask(s < PRECISION, 0) for s in (summary["error"], spreads))
                sign = 1
            texts = self._written(medians, Measure("", sign, None), problem)
            cells = [
                type(text)(f"{text} ({number(spread)})") if np.isfinite(spread) else text
                for text, spread in zip(texts, spreads, strict=True)
            ]
            good = "low" if sign > 0 else "high"
            rows.append([problem, f"{setup.shown.lower()}, {good} is good", *cells])
        note = "The median of the runs, with the interquartile range in brackets; the best is bold."
        if any(setup.has("error") for setup in self._rows.values()):
            note += f" An error is the distance from the optimum, and 0 below {PRECISION:g}."
        header = ["Problem", "Measure", *self.contestants]
        return self._table("Final values", header, rows, note, n_labels=2)

    def _targets_picture(self) -> Picture:
        figure, shares = canvas.blank((9.5, 4.1)), self.targets_reached()
        ax = canvas.prepared(figure.add_subplot())
        shares = shares[shares.index >= shares.index[-1] / 300]  # little happens before
        for index, name in enumerate(shares):
            ax.semilogx(shares[name], label=canvas.plain(name), markevery=0.2, **canvas.look(index))
        ax.set(xlabel="Evaluations", ylabel="Share of targets reached", ylim=(0, None), xmargin=0)
        canvas.side_legend(ax)
        note = (
            "Over all problems and runs. A problem's 51 targets lie from 100 to 10⁻⁸ above its "
            "optimum or, if that is unknown, lead from a usual first value to the best of any run."
        )
        return Picture("targets", "Targets reached", note, figure)

    def _convergence_picture(self) -> Picture:
        figure, panels = canvas.panels(self.problems, 2.9)
        for problem, ax in panels.items():
            setup, shown = self._rows[problem], list[float]()
            for index, name in enumerate(self.contestants):
                curves = [one for cell, one in self._curves.items() if cell[:2] == (problem, name)]
                if steps := [_steps(setup, *curve) for curve in curves]:
                    median_band(ax, steps, label=name, index=index)
                    shown.extend(medians := np.ravel(ax.lines[-1].get_ydata()))
                    if np.isfinite(medians).any():  # markers tell the lines apart in grey
                        ax.lines[-1].set(markevery=0.2, **canvas.look(index))
            ax.set_yscale("log" if _needs_log(setup, shown) else "linear")
            ax.set(xlim=(0, setup.budget), xlabel="Evaluations", ylabel=setup.shown)
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))
            ax.locator_params(axis="x", nbins=5)
        note = "The line is the median of the runs' best so far, and the band lies between the "
        note += "quartiles. Only feasible points count."
        return Picture("convergence", "Best so far against evaluations", note, self._legend(figure))

    def _final_picture(self) -> Picture:
        values = self.runs["error"].clip(lower=PRECISION).fillna(self.runs["value"])
        figure, panels = self._dots(values, np.median)
        for problem, ax in panels.items():
            ax.set_xlabel((setup := self._rows[problem]).shown)
            if _needs_log(setup, values[self.runs["problem"] == problem]):
                ax.set_xscale("log")
        note = "A dot is a run that found a feasible point; the stroke is the median."
        return Picture("final", "Each run's final value", note, figure)

    def _fronts_picture(self, problems: list[str]) -> Picture:
        figure, panels = canvas.panels(problems, 3.2)
        volumes = self._samples(self.runs["value"])
        for problem, ax in panels.items():
            if (setup := self._rows[problem]).true_front is not None:
                ax.plot(*(setup.true_front * setup.signs).T, ".", ms=3, c=canvas.FAINT, zorder=1)
            for index, name in enumerate(self.contestants):
                if len(seeds := volumes[problem][name].dropna().sort_values().index):
                    front: Any = self.best(problem, name, seeds[(len(seeds) - 1) // 2])
                    x, y = front[canvas.some_rows(len(front), 200)].T
                    ax.scatter(x, y, s=9, linewidths=0, alpha=0.8, **canvas.look(index))
            ax.set(xlabel="First objective", ylabel="Second objective")
        note = "Each contestant's run of median hypervolume. The true front, if known, is grey."
        return Picture("fronts", "Fronts of two objectives", note, self._legend(figure))

    def _legend(self, figure: Any) -> Any:
        handles = [Line2D([], [], **canvas.look(index)) for index in range(len(self.contestants))]
        canvas.share_legend(figure, handles, [canvas.plain(name) for name in self.contestants])
        return figure


def _seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        check_value("seeds", seeds, Count)
        seeds = range(seeds)
    seeds = seeds if isinstance(seeds, range) else list(seeds)
    if not 0 < len(seeds) <= _MOST_SEEDS or len(set(seeds)) < len(seeds):
        raise ValueError(f"Give from 1 to {_MOST_SEEDS:,} seeds, each of them once.")
    for seed in seeds:
        check_value("A seed", seed, Seed)
    return list(map(int, seeds))


def _targets(setup: Setup, curves: list[Array]) -> Array:
    """Without an optimum, they close the gap from a usual start to the best of any run."""
    if setup.has("error"):
        return setup.optimum + _ABOVE_OPTIMUM
    best = min((costs[-1] for costs in curves), default=None)
    if best is None or (setup.has_front and best == 0):  # no run has any volume
        return np.full(len(_SHARES_OF_GAP), -np.inf)
    return best + (np.median([costs[0] for costs in curves]) - best) * _SHARES_OF_GAP


def _quartile(values: pd.Series, which: int) -> Any:
    return quartiles(values.dropna())[which] if values.count() else np.nan


def _steps(setup: Setup, counts: Array, costs: Array) -> tuple[Array, Array]:
    """A curve as it is shown, up to the last evaluation."""
    costs = np.append(np.inf, costs)
    values, errors = setup.value_and_error(np.append(costs, costs[-1]))
    shown = errors.clip(PRECISION) if setup.has("error") else values
    return np.r_[0, counts, setup.budget].clip(_FIRST_SHOWN * setup.budget), shown


def _needs_log(setup: Setup, values: Any) -> bool:
    finite = np.extract(np.isfinite(values), values)
    falls = setup.has("error") or setup.sign > 0
    return falls and len(finite) > 0 and 0 < 20 * finite.min() < finite.max()
