"""The page that shows one fitted model to a colleague."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

from evoframe import metrics
from evoframe.report import canvas
from evoframe.report.document import Block, Code, Facts, Heading, Picture, Table, number
from evoframe.report.page import page
from evoframe.report.plots import runs, scores, search
from evoframe.report.plots.plane import dispersion_plane
from evoframe.report.plots.surface import NothingToDrawError, decision_surface

_MOST_TERMS = 20
_MOST_CLASSES = 300  # in a confusion matrix that can still be read


def model_page(
    model: Any,
    X: Any,
    y: Any,
    *,
    title: str = "Model",
    facts: Mapping[str, str] | None = None,
    scores: pd.DataFrame | None = None,
    predictions: Any = None,
    recurrence: Mapping[str, float] | None = None,
    command: str = "",
) -> str:
    """Return one self-contained HTML page on a fitted model, with the plots that apply to it.

    Parameters
    ----------
    model : fitted evoframe estimator
    X, y
        The rows it was fitted on. The plots show a sample of them.
    title : str
    facts : dict of str to str, optional
        What to say about the data and the run.
    scores : DataFrame, optional
        Cross-validated scores, shown with their index and columns.
    predictions : array-like, optional
        A cross-validated prediction for each row; rows with a missing one are left out.
        Without them, the plots of predictions use the training rows, and say so.
    recurrence : dict of str to float, optional
        For each term, the share of folds whose model has it.
    command : str, optional
        What to type to repeat the run.

    Returns
    -------
    str
    """
    truth, predicted, source = _predictions(model, X, y, predictions)
    blocks: list[Block] = [Heading("The model"), Code(model.summary()), Heading("How good it is")]
    if scores is not None and not scores.empty:
        blocks.append(_score_table(scores))
    blocks += _quality_pictures(model, truth, predicted, source)
    workings: list[Block] = [*_model_pictures(model, X, y), *_recurrence_table(recurrence or {})]
    if workings:
        blocks += [Heading("How it decides"), *workings]
    blocks += [Heading("How it was found"), *_search_pictures(model)]
    blocks += [Heading("Data and settings"), Facts({**(facts or {}), "Estimator": _call(model)})]
    if command:
        blocks += [Heading("To repeat the run"), Code(command)]
    return page(title, _subtitle(model, len(X)), blocks)


def _subtitle(model: Any, n_rows: int) -> str:
    if hasattr(model, "n_terms_"):
        kind = f"A response surface of {model.n_terms_} term{'s' * (model.n_terms_ != 1)}"
    else:
        kind = f"An extreme learning machine of {model.n_hidden_:,} hidden units"
    target = f" that predicts {model.target_name_}" if model.target_name_ else ""
    return f"{kind}{target}, fitted on {n_rows:,} rows"


def _call(model: Any) -> str:
    settings = ", ".join(f"{name}={value!r}" for name, value in model.get_params(False).items())
    return f"{type(model).__name__}({settings})"


def _predictions(model: Any, X: Any, y: Any, given: Any) -> tuple[Any, Any, str]:
    truth = pd.Series(y).to_numpy()
    if given is not None and (known := pd.Series(given).notna().to_numpy()).any():
        predicted = pd.Series(given)[known].infer_objects().to_numpy()
        return truth[known], predicted, "Each row is predicted by a model that had not seen it."
    return truth, model.predict(X), "These are the training rows, which flatter the model."


def _score_table(scores: pd.DataFrame) -> Table:
    rows = [[str(name), *_written(values)] for name, *values in scores.itertuples()]
    note = "Measured on rows that took no part in fitting: what to expect on new data like these."
    return Table("Cross-validated scores", ["", *map(str, scores.columns)], rows, note)


def _written(values: list[object]) -> list[str]:
    """Shares get four decimals, and scores in the target's units four figures."""
    largest = max((abs(value) for value in values if isinstance(value, float)), default=0)
    digits = 4 if 0.01 <= largest <= 1 else None
    return [number(value, digits) if isinstance(value, float) else str(value) for value in values]


def _recurrence_table(recurrence: Mapping[str, float]) -> Iterator[Table]:
    ordered = sorted(recurrence.items(), key=lambda item: -item[1])
    rows = [[term, f"{share:.0%}"] for term, share in ordered[:_MOST_TERMS]]
    note = "A term that most folds choose is a finding; one that few choose may be chance."
    if len(ordered) > len(rows):
        note += f" These are the {len(rows)} most frequent of {len(ordered)}."
    if rows:
        yield Table("How often each term recurs", ["Term", "Share of folds"], rows, note)


def _quality_pictures(model: Any, truth: Any, predicted: Any, source: str) -> Iterator[Picture]:
    if not is_classifier(model):
        draw = partial(scores.agreement, truth, predicted)
        yield _picture("Predicted against true", source, draw)
        return
    if len(model.classes_) <= _MOST_CLASSES:
        yield _picture("Confusion matrix", source, partial(scores.confusion, truth, predicted))
    share = pd.Series(truth).value_counts(normalize=True).max()
    points = {
        "this model": (
            (truth == predicted).mean(),
            metrics.sensitivity_dispersion(truth, predicted),
        ),
        "majority guess": (share, share - share**2),
    }
    note = "Further right is more accurate; lower treats the classes more evenly."
    yield _picture("Accuracy and evenness", note, partial(dispersion_plane, points))


def _model_pictures(model: Any, X: Any, y: Any) -> Iterator[Picture]:
    if hasattr(model, "contributions"):
        note = "The wider a term's range, the more it sets the rows apart."
        yield _picture("What each term adds", note, partial(search.contributions, model, X))
    with suppress(NothingToDrawError):
        title = "Decision boundary" if is_classifier(model) else "Response surface"
        note = "Over the numeric inputs that matter most, with any others held at typical values."
        yield _picture(title, note, partial(decision_surface, model, X, y))


def _search_pictures(model: Any) -> Iterator[Picture]:
    if "n_terms" in model.front_:
        note = "More terms fit the training rows better; the choice weighs that against size."
        yield _picture("Error against number of terms", note, partial(runs.front, model))
    else:
        note = "Networks that no other beat in both C and S², as scored during the search."
        draw = partial(dispersion_plane, {"trade-offs": model}, zoom=True)
        yield _picture("Trade-offs found", note, draw)
    if getattr(model, "logbook_", None):
        note = "The search's own objective, on the training rows."
        yield _picture("Convergence", note, partial(runs.convergence, model))


def _picture(title: str, note: str, draw: Callable[..., object]) -> Picture:
    figure = canvas.blank()
    draw(ax=figure.add_subplot())
    return Picture(title, title, note, figure)
