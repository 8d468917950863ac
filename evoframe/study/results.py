"""A finished study: its cells, their summary and statistics, and the files made from them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from evoframe.report.document import Element
from evoframe.study import layout, statistics
from evoframe.study.cell import Cell, ScoredFit
from evoframe.study.design import Design
from evoframe.study.measures import MEASURES, checked_measure, measured, measures_of, pooled
from evoframe.study.scheduling import Failure
from evoframe.study.writing import Report

_PLACE = ("dataset", "model", "split", "repeat", "seed", "n_train", "n_test")
_T_TEST = ("dataset", "model", "other", "difference", "t", "p", "p_holm")


class Study(Report):
    """The results of `compare`.

    Where a method takes a `measure`, it is a column of `summary`. The default is ``"error"`` for
    classifiers and ``"r2"`` for regressors.

    Attributes
    ----------
    cells : DataFrame
        A row for each data set, model and split.
    summary : DataFrame
        Means, indexed by data set and model. Under k-fold, the scores of predicted classes come
        from the confusion matrix pooled over the folds of each repeat.
    models, datasets, measures : tuple of str
    settings : dict of str to str
        The protocol, the data and the models, in words.
    """

    _stem = "study"

    def __init__(self, design: Design, results: Mapping[Cell, ScoredFit | Failure]) -> None:
        self.models, self.datasets = tuple(design.models), tuple(design.datasets)
        self.measures = measures_of(design)
        self.settings = design.in_words()
        notes = ("predict_seconds", "size_unit", "warning", "failure")
        self.cells = (
            pd.DataFrame(_rows(design, results), columns=[*_PLACE, *self.measures, *notes])
            .astype(dict.fromkeys(self.measures, float) | dict.fromkeys(notes[1:], object))
            .fillna(dict.fromkeys(notes[1:], ""))
        )
        pairings = self.cells.assign(failed=self.cells["failure"] != "").groupby(
            ["dataset", "model"], sort=False
        )
        self.summary = pairings[list(self.measures)].mean().assign(failed=pairings["failed"].sum())
        if design.classifies:
            self.summary.update(_pooled_means(design, results))
        # Cells of version 1 lack some measures. A mean of the rest would cover other splits.
        self._outdated = False
        for cell, result in results.items():
            if isinstance(result, ScoredFit) and (
                lacking := {*self.measures} - {*measured(result)}
            ):
                self.summary.loc[cell[:2], list(lacking)] = np.nan
                self._outdated = True

    @property
    def failures(self) -> pd.DataFrame:
        """The cells that failed, each with the reason."""
        failed = self.cells[self.cells["failure"] != ""]
        return failed[["dataset", "model", "split", "failure"]].reset_index(drop=True)

    def table(self, measure: str | None = None) -> pd.DataFrame:
        """Return one measure's means, with a row for each data set and a column for each model."""
        means = self.summary[self._checked(measure, ordered=False)].unstack()
        return means.loc[list(self.datasets), list(self.models)]

    def t_tests(self, measure: str | None = None) -> pd.DataFrame:
        """Test each pair of models within each data set by the corrected resampled t-test.

        Returns
        -------
        DataFrame
            ``dataset``, ``model``, ``other``, the mean ``difference`` (model − other), ``t``,
            ``p``, and ``p_holm``, which is adjusted for the pairs of that data set. Only splits
            that both models finished count.
        """
        measure, rows = self._checked(measure), []
        for dataset, cells in self.cells.groupby("dataset", sort=False):
            scores = cells.pivot(index="split", columns="model", values=measure)
            ratio = cells["n_test"].mean() / cells["n_train"].mean()
            for model, other in combinations(self.models, 2):
                gaps = (scores[model] - scores[other]).dropna()
                t, p = statistics.corrected_t_test(gaps, ratio)
                rows.append((dataset, model, other, gaps.mean(), t, p, np.nan))
        tests = pd.DataFrame(rows, columns=_T_TEST)
        return tests.assign(p_holm=tests.groupby("dataset")["p"].transform(statistics.holm))

    def ranking(self, measure: str | None = None) -> statistics.Ranking:
        """Rank the models across data sets, with Friedman's test and Holm-adjusted Wilcoxon tests.

        A model that finished no data set is left out, and then any data set on which a cell of
        the other models failed.

        Raises
        ------
        ValueError
            If fewer than two models or two data sets remain.
        """
        measure = self._checked(measure)
        complete = self.table(measure).where(self.summary["failed"].unstack() == 0)
        return statistics.rank_complete(complete * MEASURES[measure].sign, statistics.MODELS)

    def _title(self) -> str:
        return layout.title(self)

    def _blocks(self, measure: str | None, *, pictures: bool) -> list[Element]:
        return layout.blocks(self, self._checked(measure), pictures=pictures)

    def _tests(self, measure: str | None) -> dict[str, pd.DataFrame]:
        return {"t_tests": self.t_tests(measure)}

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"": self.cells}

    def __repr__(self) -> str:
        return f"{layout.title(self)}: {self.settings['Protocol']}\n{self.summary.round(4)}"

    def _checked(self, measure: str | None, *, ordered: bool = True) -> str:
        return checked_measure(measure, self.measures, ordered=ordered)


def _rows(
    design: Design, results: Mapping[Cell, ScoredFit | Failure]
) -> Iterator[dict[str, object]]:
    protocol = design.protocol
    for name, data in design.datasets.items():
        for model in design.models:
            for split, (train, test) in enumerate(data.splits):
                cell = Cell(name, model, split)
                place = (
                    *cell,
                    protocol.repeat_of(split),
                    protocol.seed_of(split),
                    len(train),
                    len(test),
                )
                result = results[cell]
                found = (
                    measured(result)
                    if isinstance(result, ScoredFit)
                    else {"failure": result.reason}
                )
                yield {**dict(zip(_PLACE, place, strict=True)), **found}


def _pooled_means(design: Design, results: Mapping[Cell, ScoredFit | Failure]) -> pd.DataFrame:
    repeats = defaultdict(list)
    for cell, result in sorted(results.items()):
        if isinstance(result, ScoredFit):
            repeats[cell.dataset, cell.model, design.protocol.repeat_of(cell.split)].append(result)
    scores = pd.DataFrame({place: pooled(outcomes) for place, outcomes in repeats.items()}).T
    return scores.groupby(level=[0, 1]).mean() if repeats else scores
