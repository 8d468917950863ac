"""What a study's report says, as blocks that any format can show."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import pandas as pd

from evoframe.report import canvas
from evoframe.report.document import MISSING, Element, Heading, Picture, Table
from evoframe.report.plots.plane import dispersion_plane
from evoframe.report.plots.scores import spread_of_scores
from evoframe.study import sections
from evoframe.study.measures import MEASURES
from evoframe.study.probabilities import PROBABILITY_SCORES
from evoframe.study.statistics import MODELS, TooFewToRankError

if TYPE_CHECKING:
    from evoframe.study.results import Study

_IN_OWN_UNITS = ("rmse", "mae")  # so they have no mean across data sets


def title(study: "Study") -> str:
    models = f"{len(study.models)} model{'s' * (len(study.models) > 1)}"
    several = len(study.datasets) > 1
    return f"{models} on {f'{len(study.datasets)} data sets' if several else study.datasets[0]}"


def blocks(study: "Study", measure: str, *, pictures: bool = True) -> list[Element]:
    found: list[Element] = [Heading("Scores"), overview(study), *_probabilities(study)]
    if pictures and len(study.datasets) <= sections.MOST_PANELS:
        found += _score_pictures(study, measure)
    found += tests(study, measure, pictures=pictures)
    if len(study.datasets) > 1:
        found += [Heading("By data set"), *(by_dataset(study, name) for name in study.measures)]
    return [*found, *closing(study)]


def digest(study: "Study", measure: str) -> list[Element]:
    """As much as suits a terminal."""
    found: list[Element] = [overview(study), *_probabilities(study)]
    if len(study.datasets) > 1:
        found.append(by_dataset(study, measure))
        if measure in ("S2", "fair_accuracy"):
            found.append(by_dataset(study, "minimum_sensitivity"))
    return [*found, *tests(study, measure, pictures=False), *troubles(study)]


def overview(study: "Study") -> Table:
    """A row for each model, and a column for each measure."""
    several = len(study.datasets) > 1
    columns = {}
    for name in study.measures:
        if name not in PROBABILITY_SCORES and not (several and name in _IN_OWN_UNITS):
            means = study.table(name).mean(skipna=False)
            columns[MEASURES[name].title] = _flagged(study, stressed(means, name), study.datasets)
    sizes = zip(columns["Size"], _units(study), strict=True)
    columns["Size"] = [f"{size} {unit}" if size != MISSING else size for size, unit in sizes]
    rows = [list(row) for row in zip(study.models, *columns.values(), strict=True)]
    where = f"over {len(study.datasets)} data sets" if several else f"on {study.datasets[0]}"
    return Table(f"Mean test scores {where}", ["Model", *columns], rows, _failure_note(study))


def _probabilities(study: "Study") -> Iterator[Table]:
    """The scores of probabilities, over the data sets that have them."""
    if "auc" not in study.measures:
        return
    scored = study.table("auc").dropna(how="all").index
    names = [MEASURES[name].title for name in PROBABILITY_SCORES]
    columns = [
        stressed(study.table(name).loc[scored].mean(skipna=False), name)
        for name in PROBABILITY_SCORES
    ]
    note = f"A calibration slope of 1 is right, and a lower one too confident. {MISSING} marks "
    note += "a model without probabilities, or a score that the test rows leave undefined."
    if study._outdated:
        note += " Some stored cells are older than these scores: --measure auc runs them again."
    where = f"on {scored[0]}" if len(scored) == 1 else f"over {len(scored)} data sets"
    title = f"Probabilities for two classes {where if len(scored) else ''}".strip()
    yield Table(title, ["Model", *names], list(zip(study.models, *columns, strict=True)), note)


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
    return sections.stressed(values, *MEASURES[measure][1:])


def tests(study: "Study", measure: str, *, pictures: bool) -> Iterator[Element]:
    if len(study.models) < 2:
        return
    yield Heading("Which differences are more than chance")
    title, sign, _ = MEASURES[measure]
    losses = study.table(measure) * sign
    yield sections.against_best(
        losses, study.t_tests(measure), title, "corrected resampled t-test", MODELS
    )
    with suppress(TooFewToRankError):
        ranking = study.ranking(measure)
        yield from sections.ranks(ranking, title, losses.shape, MODELS, pictures=pictures)


def closing(study: "Study") -> Iterator[Element]:
    yield from sections.settings(study.settings)
    yield from troubles(study)


def troubles(study: "Study") -> Iterator[Table]:
    return sections.troubles(study.cells, MODELS)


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


def _splits_picture(study: "Study", measure: str, stem: str) -> Picture:
    name = MEASURES[measure].title
    figure, axes = canvas.panels(study.datasets, 0.9 + 0.26 * len(study.models))
    for ax, (_, cells) in zip(axes, study.cells.groupby("dataset", sort=False), strict=True):
        scores = cells.pivot(index="split", columns="model", values=measure)
        spread_of_scores(scores[list(study.models)], ax)
        ax.set_xlabel(name, fontsize=9)
    note = "A dot is a split; the stroke is the mean."
    return Picture(stem, f"{name} on each split", note, figure)


def _score_pictures(study: "Study", measure: str) -> Iterator[Picture]:
    yield _splits_picture(study, measure, "splits")
    if "C" in study.measures and study.summary["C"].count():
        figure, axes = canvas.panels(study.datasets, 2.9)
        for ax, dataset in zip(axes, study.datasets, strict=True):
            means = study.summary.loc[dataset]
            pairs = {name: row.to_numpy() for name, row in means[["C", "S2"]].iterrows()}
            dispersion_plane(pairs, zoom=True, ax=ax)
        canvas.share_legend(figure, *axes[0].get_legend_handles_labels())
        note = "Further right is more accurate; lower treats the classes more evenly. S² weighs "
        note += "classes by their size, so read it with the worst class rate."
        yield Picture("plane", "Accuracy and evenness", note, figure)
        if measure != "minimum_sensitivity":
            yield _splits_picture(study, "minimum_sensitivity", "worst-class")
