"""A finished benchmark: its runs and curves, their statistics, and the files made from them."""

from collections.abc import Mapping
from functools import cached_property
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from evoframe._support.arrays import Array
from evoframe._support.messages import suggest
from evoframe.report.document import Element
from evoframe.report.plots.runs import quartiles
from evoframe.study import statistics
from evoframe.study.optimizers import layout
from evoframe.study.optimizers.design import PRECISION, Contest
from evoframe.study.optimizers.measures import MEASURES, checked_measure
from evoframe.study.optimizers.run import Run, RunId
from evoframe.study.optimizers.scores import Scores
from evoframe.study.scheduling import Failure
from evoframe.study.writing import Report

_PAIRING = ["problem", "contestant"]
_TEXTS = ("warning", "failure")


class Benchmark(Report):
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

    _stem = "benchmark"

    def __init__(self, contest: Contest, results: Mapping[RunId, Run | Failure]) -> None:
        self.contestants, self.problems = tuple(contest.contestants), tuple(contest.tasks)
        self.settings = contest.in_words()
        cells = [RunId(*one) for one in product(self.problems, self.contestants, contest.seeds)]
        finished: dict[str, dict[RunId, Run]] = {name: {} for name in self.problems}
        for cell in cells:
            if isinstance(run := results[cell], Run):
                finished[cell.problem][cell] = run
        self._scores = {name: Scores(task, finished[name]) for name, task in contest.tasks.items()}
        for name, scores in self._scores.items():
            if scores.reference is not None:
                point = ", ".join(f"{one:.4g}" for one in scores.reference * scores.task.signs)
                self.settings[f"Problem {name}"] += f", hypervolume from ({point})"
        self.measures = contest.measures
        rows = [cell._asdict() | self._measured(cell, results[cell]) for cell in cells]
        numbers = (*self.measures, "violation")
        self.runs = (
            pd.DataFrame(rows, columns=[*RunId._fields, *numbers, "feasible", "evaluations"])
            .astype(dict.fromkeys(numbers, float))
            .assign(**{name: [row.get(name, "") for row in rows] for name in _TEXTS})
        )
        self.summary = self._summary()

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each run's best value and its error, at each count of evaluations where they improved."""
        rows = [
            (*cell, count, scores.sign * cost + 0.0, cost - optimum)
            for scores in self._scores.values()
            for optimum in [np.nan if scores.task.optimum is None else scores.task.optimum]
            for cell, curve in scores.curves.items()
            for count, cost in zip(curve.evaluations.tolist(), curve.costs.tolist(), strict=True)
        ]
        return pd.DataFrame(rows, columns=[*RunId._fields, "evaluations", "value", "error"])

    @property
    def failures(self) -> pd.DataFrame:
        """The runs that failed, each with the reason."""
        failed = self.runs[self.runs["failure"] != ""]
        return failed[[*RunId._fields, "failure"]].reset_index(drop=True)

    def table(self, measure: str | None = None) -> pd.DataFrame:
        """Return a column of `summary`: a row for each problem, a column for each contestant."""
        return self._unstacked(self.summary[checked_measure(measure, self.measures)])

    def best(self, problem: str, contestant: str, seed: int) -> Array | None:
        """Return what one run found.

        Returns
        -------
        array or None
            The genes of its best feasible point, as the problem's ``decode`` takes them, or None
            if it had none. For a problem with a front, the objectives of the feasible points that
            no other dominates, one in each row.
        """
        if problem not in self._scores:
            raise ValueError(f"There is no problem {problem!r}. {suggest(problem, self.problems)}")
        scores = self._scores[problem]
        if (run := scores.runs.get(RunId(problem, contestant, seed))) is None:
            raise ValueError(f"{contestant!r} finished no run on {problem!r} with seed {seed}.")
        if scores.task.has_front:
            return run.front(len(scores.task.signs)) * scores.task.signs
        return None if run.solution is None else np.array(run.solution)

    def targets_reached(self) -> pd.DataFrame:
        """Return the share of targets reached over all problems and runs, against evaluations.

        Returns
        -------
        DataFrame
            A column for each contestant, indexed by up to 200 counts of evaluations. A run that
            failed reached no target.
        """
        budget = max(scores.task.budget for scores in self._scores.values())
        counts = np.unique(np.geomspace(1, budget, 200).round().astype(int))
        shares = {name: np.zeros(len(counts)) for name in self.contestants}
        for scores in self._scores.values():
            for cell, curve in scores.curves.items():
                times = curve.times(scores.targets)
                shares[cell.contestant] += (times <= counts[:, None]).mean(axis=1)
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
            samples = {
                k: places[at].dropna() for k, at in runs.groupby("contestant").groups.items()
            }
            for first, other in combinations(self.contestants, 2):
                a, b, better, p = samples[first], samples[other], np.nan, np.nan
                if len(a) and len(b):
                    wins, p = mannwhitneyu(b, a)
                    better, p = wins / (len(a) * len(b)), np.nan_to_num(p, nan=1.0)
                rows.append((problem, first, other, better, p))
        tests = pd.DataFrame(rows, columns=[*_PAIRING, "other", "better", "p"])
        return tests.assign(p_holm=tests.groupby("problem")["p"].transform(statistics.holm))

    def ranking(self, measure: str | None = None) -> statistics.Ranking:
        """Rank the contestants across problems, by Friedman's test and Wilcoxon's with Holm's.

        Problems differ in scale, so a contestant's score on each is the mean rank of its runs
        among all runs there. A contestant that finished no problem is left out, and then any
        problem on which a run of the others failed.

        Raises
        ------
        ValueError
            If fewer than two contestants or two problems remain.
        """
        complete = self._mean_places(measure).where(self._unstacked(self.summary["failed"]) == 0)
        return statistics.rank_complete(complete, statistics.OPTIMIZERS)

    def __repr__(self) -> str:
        return f"{self._title()}: {self.settings['Protocol']}\n{self.table()}"

    def _measured(self, cell: RunId, result: Run | Failure) -> dict[str, object]:
        if isinstance(result, Failure):
            return {"feasible": False, "evaluations": 0, "failure": result.reason}
        return self._scores[cell.problem].measured(cell)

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
        index = pd.MultiIndex.from_tuples(rows, names=_PAIRING)
        return pd.DataFrame(list(rows.values()), index)

    def _quartiles(self, runs: pd.DataFrame, problem: str, measure: str) -> Array:
        values = runs[measure].to_numpy()
        if self._scores[problem].has(measure):
            values = np.where(np.isnan(values), self._sign(problem, measure) * np.inf, values)
        return np.array(quartiles(values)) if len(values) else np.full(3, np.nan)

    def _sign(self, problem: str, measure: str) -> float:
        """1 where less is better, and −1 where more is."""
        return MEASURES[measure].sign or self._scores[problem].sign

    def _places(self, measure: str | None) -> pd.Series:
        """Each run's rank among the runs on its problem; NaN where it has no such measure."""
        measure, places = checked_measure(measure, self.measures), []
        for problem, runs in self.runs[self.runs["failure"] == ""].groupby("problem", sort=False):
            scores = self._scores[problem]
            if scores.has(measure):
                losses = runs[measure] * self._sign(problem, measure)
                if measure in ("value", "error") and scores.task.optimum is not None:
                    losses = runs["error"].clip(lower=PRECISION)
                last = runs["violation"][losses.isna()].rank(na_option="bottom") + losses.count()
                places.append(losses.rank().fillna(last))
        return (pd.concat(places) if places else pd.Series(dtype=float)).reindex(self.runs.index)

    def _mean_places(self, measure: str | None) -> pd.DataFrame:
        runs = self.runs.assign(place=self._places(measure))
        return self._unstacked(runs.groupby(_PAIRING)["place"].mean())

    def _unstacked(self, column: pd.Series) -> pd.DataFrame:
        return column.unstack().loc[list(self.problems), list(self.contestants)]

    def _title(self) -> str:
        contestants = f"{len(self.contestants)} optimiser{'s' * (len(self.contestants) > 1)}"
        several = len(self.problems) > 1
        return (
            f"{contestants} on {f'{len(self.problems)} problems' if several else self.problems[0]}"
        )

    def _blocks(self, measure: str | None, *, pictures: bool) -> list[Element]:
        return layout.blocks(self, checked_measure(measure, self.measures), pictures=pictures)

    def _tests(self, measure: str | None) -> dict[str, pd.DataFrame]:
        return {"rank_sum_tests": self.rank_sum_tests(measure)}

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"": self.runs, "-summary": self.summary.reset_index(), "-curves": self.curves}
