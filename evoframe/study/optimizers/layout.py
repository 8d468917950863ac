"""What a benchmark's report says, as blocks that any format can show."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evoframe.report.document import MISSING, Element, Heading, Paragraph, Table, number
from evoframe.study import sections
from evoframe.study.optimizers import pictures as draw
from evoframe.study.optimizers.design import PRECISION
from evoframe.study.optimizers.measures import MEASURES
from evoframe.study.statistics import ALPHA, OPTIMIZERS, TooFewToRankError

if TYPE_CHECKING:
    from evoframe.study.optimizers.results import Benchmark


def blocks(result: "Benchmark", measure: str, *, pictures: bool) -> list[Element]:
    found: list[Element] = [Heading("Overall"), _overview(result, measure)]
    if pictures:
        found += [draw.targets(result), Heading("Convergence"), draw.convergence(result)]
    found += [Heading("At the end of the budget"), _final_values(result), *_distances(result)]
    if pictures:
        found += [draw.final_values(result), *draw.fronts(result)]
    if len(result.problems) > 1:
        found.append(_by_problem(result, "targets", "The mean over the runs."))
    found += _tests(result, measure, pictures=pictures)
    return [*found, *sections.settings(result.settings), *_troubles(result)]


def digest(result: "Benchmark", measure: str) -> list[Element]:
    """As much as suits a terminal."""
    tables = [_final_values(result), *_distances(result), _overview(result, measure)]
    return [*tables, *_tests(result, measure, pictures=False), *_troubles(result)]


def _overview(result: "Benchmark", measure: str) -> Table:
    """A row for each contestant."""
    runs = result.runs[result.runs["failure"] == ""]
    sums = runs.groupby("contestant")[["overhead", "evaluations", "seconds", "feasible"]].sum()
    sums, counts = sums.reindex(result.contestants), runs["contestant"].value_counts()
    counts = counts.reindex(result.contestants)
    columns = {"Share of targets": _stressed(result.targets_reached().iloc[-1], -1, 3)}
    with suppress(TooFewToRankError):
        columns["Mean rank"] = _stressed(result.ranking(measure).ranks.reindex(sums.index), 1, 2)
    if not runs["feasible"].all():
        columns["Share feasible"] = _stressed(sums["feasible"] / counts, -1, 2)
    columns["Evaluations"] = [
        MISSING if np.isnan(mean) else f"{mean:,.0f}" for mean in sums["evaluations"] / counts
    ]
    columns["Time (s)"] = _stressed(sums["seconds"] / counts, 1, 3)
    columns["Overhead (µs)"] = _stressed(1e6 * sums["overhead"] / sums["evaluations"], 1, 1)
    note = (
        "Means over all runs. Overhead is the CPU time that a contestant spends on each "
        "evaluation, outside the problem."
    )
    note += " A failed run counts only as reaching no target." * (len(runs) < len(result.runs))
    rows = list(zip(result.contestants, *columns.values(), strict=True))
    return Table("Contestants", ["Contestant", *columns], rows, note)


def _final_values(result: "Benchmark") -> Table:
    rows = []
    for problem, scores in result._scores.items():
        summary = result.summary.loc[problem].loc[list(result.contestants)]
        shown, medians, sign = "value", summary["value"], scores.sign
        spreads = summary["q3"] - summary["q1"]
        if scores.task.optimum is not None:
            shown, medians, sign = "error", summary["error"].where(lambda e: ~(e < PRECISION), 0), 1
            spreads = spreads.where(~(spreads < PRECISION), 0)
        cells = [
            type(text)(
                text
                + (f" ({number(spread) if spread else 0})" if np.isfinite(spread) else "")
                + "†" * (failed > 0 and text != MISSING)
            )
            for text, spread, failed in zip(
                _stressed(medians, sign, None), spreads, summary["failed"], strict=True
            )
        ]
        shown = "hypervolume" if scores.task.has_front else shown
        rows.append([problem, f"{shown}, {'low' if sign > 0 else 'high'} is good", *cells])
    note = "The median of the runs, with the interquartile range in brackets; the best is bold."
    if any(scores.has("error") for scores in result._scores.values()):
        note += f" An error is the distance from the optimum's value, and 0 below {PRECISION:g}."
    if len(result.failures):
        note += f" † marks a median without the runs that failed, and {MISSING} that all did."
    header = ["Problem", "Measure", *result.contestants]
    return Table("Final values", header, rows, note, n_labels=2)


def _distances(result: "Benchmark") -> Iterator[Table]:
    if any(scores.has("igd") for scores in result._scores.values()):
        for measure in ("igd", "igd_plus"):
            yield _by_problem(result, measure, "The median distance from the true front.")


def _by_problem(result: "Benchmark", measure: str, note: str) -> Table:
    title, sign, digits = MEASURES[measure]
    rows = [
        [problem, *_stressed(row, sign, digits)]
        for problem, row in result.table(measure).iterrows()
        if result._scores[problem].has(measure)
    ]
    return Table(title, ["Problem", *result.contestants], rows, note)


def _stressed(values: pd.Series, sign: float, digits: int | None) -> list[str]:
    texts = sections.stressed(values.where(np.isfinite(values)), sign, digits)
    return [
        "infeasible" if np.isinf(value) else type(text)("0") if value == 0 and not digits else text
        for value, text in zip(values, texts, strict=True)
    ]


def _tests(result: "Benchmark", measure: str, *, pictures: bool) -> Iterator[Element]:
    if len(result.contestants) < 2:
        return
    yield Heading("Which differences are more than chance")
    title, places = MEASURES[measure].title, result._mean_places(measure)
    tests = result.rank_sum_tests(measure)
    yield sections.against_best(places, tests, title, "Mann–Whitney rank-sum test", OPTIMIZERS)
    # Two samples of n runs that do not overlap have p = 2 / C(2n, n), before the adjustment.
    n_pairs = math.comb(len(result.contestants), 2)
    needed = next(n for n in count(2) if 2 * n_pairs / math.comb(2 * n, n) < ALPHA)
    if result.runs["seed"].nunique() < needed:
        yield Paragraph(f"An exact test needs at least {needed} seeds to reach p < 0.05 here.")
    with suppress(TooFewToRankError):
        ranking = result.ranking(measure)
        yield from sections.ranks(ranking, title, places.shape, OPTIMIZERS, pictures=pictures)


def _troubles(result: "Benchmark") -> Iterator[Table]:
    return sections.troubles(result.runs, OPTIMIZERS)
