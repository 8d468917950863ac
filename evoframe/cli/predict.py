"""``evoframe predict``: a saved model's answers for new rows."""

import re
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from evoframe._support.files import write_text
from evoframe._support.messages import counted
from evoframe.cli import options, output
from evoframe.cli.options import option
from evoframe.cli.show import Level, ModelFile, Terms, chosen_model

_OWN_COLUMNS = "prediction", "(?s)probability_.*", "low", "high"


class Command(TyperCommand):
    """Reads ``--interval 0.8`` as ``--interval --level 0.8``, since a flag takes no value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt: list[str] = []
        for word in args:
            if word.startswith("--interval="):
                spelt += ["--interval", "--level", word.partition("=")[2]]
            elif spelt[-1:] == ["--interval"] and re.fullmatch(r"\d*\.?\d+%?", word):
                spelt += ["--level", word]
            else:
                spelt.append(word)
        return super().parse_args(ctx, spelt)


def command(
    model_file: ModelFile,
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="A file, - for standard input, or a named set.")
    ],
    out: Annotated[
        Path | None, option("Write a .csv, .tsv, .xlsx, .parquet or .json file.", metavar="FILE")
    ] = None,
    copy: Annotated[
        list[str] | None, option("Copy columns, such as an id, to the output.", metavar="COLS")
    ] = None,
    interval: Annotated[
        bool, option("Add a low and a high for each quantity. A share may follow it.", "--interval")
    ] = False,
    level: Level = None,
    terms: Terms = None,
    min_sensitivity: options.MinSensitivity = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    *,
    reading: options.Reading,
) -> None:
    """Write a saved model's prediction for each row of a table."""
    from evoframe.data import write
    from evoframe.data.matching import Schema, read_inputs

    out = None if str(out) == "-" else out
    ending = out.suffix.lower() if out else ""
    if as_json and ending not in ("", ".json", ".txt"):
        raise typer.BadParameter("with --json, end the name in .json.", param_hint="--out")
    if not (as_json := as_json or ending == ".json"):
        options.check_table_name(out, "--out")
    interval = interval or level is not None
    model = chosen_model(model_file, terms, min_sensitivity)
    if interval and not hasattr(model, "predict_interval"):
        raise ValueError(f"--interval is for a quantity, and {model_file} predicts classes.")
    schema = Schema.of(model, intervals=interval)
    X, table = read_inputs(data, reading.read_options(), schema, copy or ())
    target = schema.target or ""
    known = {*table, *(schema.origin or schema).columns} - {target}

    def is_own(path: Path) -> bool:
        """Earlier predictions may be replaced, unless a target has been filled in beside them."""
        earlier = write.read_output(path)
        is_copy = target in table and [*earlier.get(target, table[target])] == [*table[target]]
        return write.is_table(*_OWN_COLUMNS, copied=known | {target} if is_copy else known)(path)

    measured = [target] if target else []
    write.check_outputs([(out, is_own)], [data, model_file], overwrite=overwrite, measured=measured)
    answers = _answers(model, X, interval, level)
    if clash := [name for name in table if name in answers]:
        raise ValueError(f"Cannot copy {clash[0]!r}: the output has a column of that name.")
    table = table.assign(**answers)
    if as_json:
        text = output.as_json(table.to_dict("records"))
        output.write(text) if out is None else write_text(out, text)
    elif out is None:
        shown = write.escaped(table, output.plain) if output.on_screen() else table
        output.write(write.as_csv(shown))
    else:
        write.write_table(table, out)
    if out and not quiet:
        output.note(f"Wrote {counted(len(X), 'prediction')} to {out}.")


def _answers(model: Any, X: Any, interval: bool, level: float | None) -> dict[str, Any]:
    answers = {"prediction": model.predict(X)}
    if hasattr(model, "predict_proba"):
        for label, column in zip(model.classes_, model.predict_proba(X).T, strict=True):
            answers[f"probability_{label}"] = column
    if interval:
        with warnings.catch_warnings(action="ignore"):  # the predictions have said it all
            ends = model.predict_interval(X, **({"level": level} if level else {}))
        answers["low"], answers["high"] = ends.T
    return answers
