"""The parts of a report that comparisons of models and of optimisers share."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from evoframe.report import canvas
from evoframe.report.document import (
    Best,
    Element,
    Facts,
    Heading,
    Paragraph,
    Picture,
    Table,
    number,
)
from evoframe.report.plots.scores import critical_difference
from evoframe.study.statistics import ALPHA, Nouns, Ranking

MOST_PANELS = 24


def stressed(values: pd.Series, sign: float, digits: int | None) -> list[str]:
    """The values as text, with the least marked if `sign` is 1, and the greatest if it is −1."""
    texts = [number(value, digits) for value in values]
    if not sign or len(values) < 2 or not values.count():
        return texts
    best = number(values.min() if sign > 0 else values.max(), digits)
    return [Best(text) if text == best else text for text in texts]


def against_best(
    losses: pd.DataFrame, tests: pd.DataFrame, measure: str, test: str, nouns: Nouns
) -> Table:
    """The p of each column against its row's best. `tests` start with the row and two columns."""
    p = {(row[0], frozenset(row[1:3])): row.p_holm for row in tests.itertuples(index=False)}
    rows = []
    for name, row in losses.iterrows():
        best = row.idxmin() if row.count() else None
        cells = {one: _p(p.get((name, frozenset((one, best))), math.nan)) for one in losses}
        rows.append([name, *(Best("best") if one == best else text for one, text in cells.items())])
    note = (
        f"p-values of the {test}, Holm-adjusted for all pairs of {nouns.entrant}s on that "
        f"{nouns.task}; * marks p < 0.05."
    )
    heading = f"{measure}: each {nouns.entrant} against the best"
    return Table(heading, [nouns.task.capitalize(), *losses], rows, note)


def ranks(
    ranking: Ranking, measure: str, shape: tuple[int, int], nouns: Nouns, *, pictures: bool
) -> Iterator[Element]:
    """The tests across tasks. `shape` counts the tasks and entrants before any were left out."""
    yield Paragraph(_verdict(ranking, measure, shape, nouns))
    if pictures:
        figure = canvas.blank((9.5, 0.9 + 0.17 * (len(ranking.ranks) + len(ranking.groups))))
        critical_difference(ranking, ax=figure.add_subplot())
        note = f"A bar joins {nouns.entrant}s that the tests do not tell apart at the 5% level."
        yield Picture("ranks", "Critical-difference diagram", note, figure)
    yield _wilcoxon_table(ranking, nouns)


def settings(words: Mapping[str, str]) -> Iterator[Element]:
    yield Heading("Settings")
    yield Paragraph(f"{words['Protocol']}; {words['Versions']}.")
    yield Facts({key: text for key, text in words.items() if key not in ("Protocol", "Versions")})


def troubles(cells: pd.DataFrame, nouns: Nouns) -> Iterator[Table]:
    """Failures and warnings. The first two columns of `cells` name the task and the entrant."""
    header = [nouns.task.capitalize(), nouns.entrant.capitalize(), "First message", "Cells"]
    for column, name in (("failure", "Failed cells"), ("warning", "Warnings")):
        groups = cells[cells[column] != ""].groupby(list(cells.columns[:2]), sort=False)
        if rows := [[*place, texts.iloc[0], str(len(texts))] for place, texts in groups[column]]:
            yield Table(name, header, rows, n_labels=3)


def _p(value: float) -> str:
    text = "<0.001" if value < 0.001 else number(value, 3)
    return f"{text}*" if value < ALPHA else text


def _verdict(ranking: Ranking, measure: str, shape: tuple[int, int], nouns: Nouns) -> str:
    entrants, tasks = f"{nouns.entrant}s", f"{nouns.task}s"
    finding = f"the {entrants} differ" if ranking.p < ALPHA else "no difference is shown"
    text = (
        f"{measure}: Friedman's test across {ranking.n_datasets} {tasks} gives "
        f"χ² = {ranking.statistic:.2f} and p = {ranking.p:.2g}: {finding}."
    )
    if (ranking.n_datasets, len(ranking.ranks)) != shape:
        text += f" {entrants.capitalize()} and {tasks} with missing scores are left out."
    # Winning on every one of n tasks has p = 2 / 2ⁿ, before the adjustment.
    needed = math.floor(math.log2(2 * len(ranking.pairs) / ALPHA)) + 1
    if ranking.n_datasets < needed:
        text += (
            f" With {len(ranking.ranks)} {entrants}, an exact Wilcoxon test needs at least "
            f"{needed} {tasks} before any pair can reach p < 0.05."
        )
    return text


def _wilcoxon_table(ranking: Ranking, nouns: Nouns) -> Table:
    rows = [
        [
            pair.model,
            pair.other,
            f"{ranking.ranks[pair.model]:.2f} / {ranking.ranks[pair.other]:.2f}",
            f"{pair.wins} / {pair.ties} / {pair.losses}",
            _p(pair.p).rstrip("*"),
            _p(pair.p_holm),
        ]
        for pair in ranking.pairs.itertuples()
    ]
    first = nouns.entrant.capitalize()
    header = [first, "Against", "Mean ranks", "Won / tied / lost", "p", "Holm's p"]
    note = f"Friedman's test that all {nouns.entrant}s do equally well has p = {ranking.p:.2g}."
    return Table(f"Wilcoxon signed-rank tests across {nouns.task}s", header, rows, note, n_labels=2)
