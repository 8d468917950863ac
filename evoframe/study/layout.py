"""What a study's report says, as blocks that any format can show."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from evoframe.report import canvas
from evoframe.report.document import (
    MISSING,
    Best,
    Block,
    Facts,
    Heading,
    Paragraph,
    Picture,
    Table,
    number,
)
from evoframe.report.plots.plane import dispersion_plane
from evoframe.report.plots.scores import critical_difference, spread_of_scores
from evoframe.study.measures import MEASURES
from evoframe.study.statistics import ALPHA, Ranking, TooFewToRankError

if TYPE_CHECKING:
    from evoframe.study.results import Study

_MOST_PANELS = 24
_IN_OWN_UNITS = ("rmse", "mae")  # so they have no mean across data sets


def title(study: "Study") -> str:
    models = f"{len(study.models)} model{'s' * (len(study.models) > 1)}"
    several = len(study.datasets) > 1
    return f"{models} on {f'{len(study.datasets)} data sets' if several else study.datasets[0]}"


def blocks(study: "Study", measure: str, *, pictures: bool = True) -> list[Block]:
    found: list[Block] = [Heading("Scores"), overview(study)]
    if pictures and len(study.datasets) <= _MOST_PANELS:
        found += _score_pictures(study, measure)
    found += tests(study, measure, pictures=pictures)
    if len(study.datasets) > 1:
        found += [Heading("By data set"), *(by_dataset(study, name) for name in study.measures)]
    return [*found, *closing(study)]


def digest(study: "Study", measure: str) -> list[Block]:
    """As much as suits a terminal."""
    found: list[Block] = [overview(study)]
    if len(study.datasets) > 1:
        found.append(by_dataset(study, measure))
    return [*found, *tests(study, measure, pictures=False), *troubles(study)]


def overview(study: "Study") -> Table:
    """A row for each model, and a column for each measure."""
    several = len(study.datasets) > 1
    columns = {}
    for name in study.measures:
        if not (several and name in _IN_OWN_UNITS):
            means = study.table(name).mean(skipna=False)
            columns[MEASURES[name].title] = _flagged(study, stressed(means, name), study.datasets)
    sizes = zip(columns["Size"], _units(study), strict=True)
    columns["Size"] = [f"{size} {unit}" if size != MISSING else size for size, unit in sizes]
    rows = [list(row) for row in zip(study.models, *columns.values(), strict=True)]
    where = f"over {len(study.datasets)} data sets" if several else f"on {study.datasets[0]}"
    return Table(f"Mean test scores {where}", ["Model", *columns], rows, _failure_note(study))


def by_dataset(study: "Study", measure: str) -> Table:
    """A row for each data set, and a column for each model."""
    means = study.table(measure)
    rows = [
        [name, *_flagged(study, stressed(row, measure), (name,))] for name, row in means.iterrows()
    ]
    if measure not in _IN_OWN_UNITS:
        mean = stressed(means.mean(skipna=False), measure)
        rows.append(["Mean", *_flagged(study, mean, study.datasets)])
    if measure == "size":
        rows.append(["Unit", *(unit or MISSING for unit in _units(study))])
    return Table(MEASURES[measure].title, ["Data set", *study.models], rows, _failure_note(study))


def stressed(values: pd.Series, measure: str) -> list[str]:
    """The values as text, with the best marked."""
    _, sign, digits = MEASURES[measure]
    texts = [number(value, digits) for value in values]
    if not sign or values.count() < 2:
        return texts
    best = number(values.min() if sign > 0 else values.max(), digits)
    return [Best(text) if text == best else text for text in texts]


def tests(study: "Study", measure: str, *, pictures: bool) -> Iterator[Block]:
    if len(study.models) < 2:
        return
    yield Heading("Which differences are more than chance")
    yield _against_best(study, measure)
    try:
        ranking = study.ranking(measure)
    except TooFewToRankError:
        return
    yield Paragraph(_verdict(study, ranking, measure))
    if pictures:
        figure = canvas.blank((9.5, 0.9 + 0.17 * (len(ranking.ranks) + len(ranking.groups))))
        critical_difference(ranking, ax=figure.add_subplot())
        note = "A bar joins models that the tests do not tell apart at the 5% level."
        yield Picture("ranks", "Critical-difference diagram", note, figure)
    yield _wilcoxon_table(ranking)


def closing(study: "Study") -> Iterator[Block]:
    yield Heading("Settings")
    yield Paragraph(f"{study.settings['Protocol']}; {study.settings['Versions']}.")
    yield Facts({k: v for k, v in study.settings.items() if k not in ("Protocol", "Versions")})
    yield from troubles(study)


def troubles(study: "Study") -> Iterator[Table]:
    for column, name in (("failure", "Failed cells"), ("warning", "Warnings")):
        groups = study.cells[study.cells[column] != ""].groupby(["dataset", "model"], sort=False)
        rows = [[*place, texts.iloc[0], str(len(texts))] for place, texts in groups[column]]
        if rows:
            yield Table(name, ["Data set", "Model", "First message", "Cells"], rows, n_labels=3)


def _flagged(study: "Study", texts: list[str], datasets: tuple[str, ...]) -> list[str]:
    failed = study.summary["failed"]
    return [
        f"{text}†" if text != MISSING and any(failed[name, model] for name in datasets) else text
        for model, text in zip(study.models, texts, strict=True)
    ]


def _failure_note(study: "Study") -> str:
    note = f"Some cells failed: † marks a mean of the others, and {MISSING} one that has none."
    return note if len(study.failures) else ""


def _units(study: "Study") -> list[str]:
    return list(study.cells.groupby("model", sort=False)["size_unit"].max())


def _p(value: float) -> str:
    text = "<0.001" if value < 0.001 else number(value, 3)
    return f"{text}*" if value < ALPHA else text


def _against_best(study: "Study", measure: str) -> Table:
    p = {
        (test.dataset, frozenset((test.model, test.other))): test.p_holm
        for test in study.t_tests(measure).itertuples()
    }
    rows = []
    for name, losses in (study.table(measure) * MEASURES[measure].sign).iterrows():
        best = losses.idxmin() if losses.count() else None
        cells = {
            model: _p(p.get((name, frozenset((model, best))), math.nan)) for model in study.models
        }
        rows.append([name, *(Best("best") if m == best else text for m, text in cells.items())])
    note = (
        "p-values of the corrected resampled t-test, Holm-adjusted for all pairs of models on that "
        "data set; * marks p < 0.05."
    )
    heading = f"{MEASURES[measure].title}: each model against the best"
    return Table(heading, ["Data set", *study.models], rows, note)


def _verdict(study: "Study", ranking: Ranking, measure: str) -> str:
    finding = "the models differ" if ranking.p < ALPHA else "no difference is shown"
    text = (
        f"{MEASURES[measure].title}: Friedman's test across {ranking.n_datasets} data sets gives "
        f"χ² = {ranking.statistic:.2f} and p = {ranking.p:.2g}: {finding}."
    )
    if (len(ranking.ranks), ranking.n_datasets) != (len(study.models), len(study.datasets)):
        text += " Models and data sets with missing scores are left out."
    # Winning on every one of n data sets has p = 2 / 2ⁿ, before the adjustment.
    needed = math.floor(math.log2(2 * len(ranking.pairs) / ALPHA)) + 1
    if ranking.n_datasets < needed:
        text += (
            f" With {len(ranking.ranks)} models, an exact Wilcoxon test needs at least {needed} "
            "data sets before any pair can reach p < 0.05."
        )
    return text


def _wilcoxon_table(ranking: Ranking) -> Table:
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
    header = ["Model", "Against", "Mean ranks", "Won / tied / lost", "p", "Holm's p"]
    note = f"Friedman's test that all models do equally well has p = {ranking.p:.2g}."
    return Table("Wilcoxon signed-rank tests across data sets", header, rows, note, n_labels=2)


def _score_pictures(study: "Study", measure: str) -> Iterator[Picture]:
    name = MEASURES[measure].title
    figure, axes = canvas.panels(study.datasets, 0.9 + 0.26 * len(study.models))
    for ax, (_, cells) in zip(axes, study.cells.groupby("dataset", sort=False), strict=True):
        scores = cells.pivot(index="split", columns="model", values=measure)
        spread_of_scores(scores[list(study.models)], ax)
        ax.set_xlabel(name, fontsize=9)
    yield Picture(
        "splits", f"{name} on each split", "A dot is a split; the stroke is the mean.", figure
    )
    if "C" in study.measures and study.summary["C"].count():
        figure, axes = canvas.panels(study.datasets, 2.9)
        for ax, dataset in zip(axes, study.datasets, strict=True):
            pairs = study.summary.loc[dataset, ["C", "S2"]]
            dispersion_plane(
                {name: row.to_numpy() for name, row in pairs.iterrows()}, zoom=True, ax=ax
            )
        canvas.share_legend(figure, *axes[0].get_legend_handles_labels())
        note = "Further right is more accurate; lower treats the classes more evenly."
        yield Picture("plane", "Accuracy and evenness", note, figure)
