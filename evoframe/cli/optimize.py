"""``evoframe optimize``: the inputs at which a saved equation is highest, lowest or on target."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from evoframe._support.messages import suggest
from evoframe.cli import options, output
from evoframe.cli.options import option
from evoframe.cli.show import Level, ModelFile, Terms, chosen_model

_BOUNDS = "Search a column within temp=150..180, or among site=a,b. Repeat it for others."
_CLASS = "For classes: the one whose probability is the response."


def command(
    model_file: ModelFile,
    maximize: Annotated[
        bool, option("Find the highest response. This is the default.", "--maximize")
    ] = False,
    minimize: Annotated[bool, option("Find the lowest response.", "--minimize")] = False,
    target: Annotated[
        float | None, option("Find settings that give this response.", metavar="VALUE")
    ] = None,
    bounds: Annotated[
        list[str] | None, option(_BOUNDS, metavar="COL=RANGE", show_default="the training range")
    ] = None,
    fixed: Annotated[
        list[str] | None,
        option("Hold a column at a value. Repeat it for others.", metavar="COL=VALUE"),
    ] = None,
    continuous: Annotated[
        list[str] | None,
        option("Allow fractions in columns that held whole numbers.", metavar="COLS"),
    ] = None,
    probability_of: Annotated[
        str | None, option(_CLASS, metavar="CLASS", show_default="the second of two")
    ] = None,
    level: Level = None,
    terms: Terms = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Find the inputs that maximise, minimise or hit a value of a saved model's response."""
    if maximize + minimize + (target is not None) > 1:
        raise typer.BadParameter("give only one of --maximize, --minimize and --target.")
    model = chosen_model(model_file, terms, None)
    if not hasattr(model, "optimize"):
        raise ValueError(
            f"{model_file} holds an ELM, which has no equation to search. Fit with --model surface."
        )
    kinds = model.input_kinds_
    if probability_of is None and len(getattr(model, "classes_", ())) > 2:
        classes = ", ".join(map(str, model.classes_))
        raise typer.BadParameter(f"name one of {classes}.", param_hint="--probability-of")
    ranges = _by_column(bounds, kinds, "--bounds")
    names = ([text] if text in kinds else text.split(",") for text in continuous or ())
    levels = {column.name: getattr(column, "levels", ()) for column in model._encoding.columns}
    with options.wrong_usage():
        result = model.optimize(
            not minimize,
            {name: _range(text, kinds[name], levels[name]) for name, text in ranges.items()},
            _by_column(fixed, kinds, "--fixed"),
            target=target,
            continuous=[name.strip() for some in names for name in some],
            probability_of=probability_of,
            level=level or 0.9,
            seed=seed,
        )
    output.show_json(dict(result)) if as_json else output.show(repr(result))


def _by_column(texts: list[str] | None, kinds: Mapping[str, str], flag: str) -> dict[str, str]:
    """Split at the = that ends a column's name, since names and levels may hold one too."""
    found = {}
    for text in texts or ():
        splits = [(text[:at], text[at + 1 :]) for at, mark in enumerate(text) if mark == "="]
        if not splits:
            raise typer.BadParameter(f"{text!r} is not COLUMN=VALUE.", param_hint=flag)
        known = [
            (n if n in kinds else n.strip(), v) for n, v in splits if {n, n.strip()} & {*kinds}
        ]
        if not known:
            reason = f"the model has no column {splits[0][0]!r}. {suggest(splits[0][0], kinds)}"
            raise typer.BadParameter(reason, param_hint=flag)
        name, value = known[-1]
        if name in found:
            raise typer.BadParameter(f"{name!r} is given twice.", param_hint=flag)
        found[name] = value.strip()
    return found


def _range(text: str, kind: str, levels: tuple[str, ...]) -> list[Any]:
    if kind == "category":
        return [text] if text in levels else [level.strip() for level in text.split(",")]
    ends = text.split(".." if ".." in text or kind == "date" else ":" if ":" in text else ",")
    if len(ends) != 2:
        raise typer.BadParameter(f"{text!r} is not LOW..HIGH.", param_hint="--bounds")
    return [end.strip() for end in ends]
