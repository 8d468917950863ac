"""``evoframe predict``: a saved model's answers for new rows."""

from __future__ import annotations

import csv
import io
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from evoframe._support.escape import csv_cell
from evoframe._support.files import write_text
from evoframe.cli.shared import models, options, terminal
from evoframe.cli.shared.options import option
from evoframe.cli.show import Level, ModelFile, Terms, chosen_model

if TYPE_CHECKING:
    import pandas as pd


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
    context: typer.Context,
    model_file: ModelFile,
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="A file, - for standard input, or a named set.")
    ],
    out: Annotated[
        Path | None,
        option(
            "Write a .csv, .tsv, .xlsx, .parquet or .json file.",
            metavar="FILE",
            show_default="CSV on standard output",
        ),
    ] = None,
    copy: Annotated[
        list[str] | None, option("Copy columns, such as an id, to the output.", metavar="COLS")
    ] = None,
    interval: Annotated[
        bool,
        option("Add a low and a high for each quantity. A share may follow it.", "--interval"),
    ] = False,
    level: Level = None,
    terms: Terms = None,
    min_sensitivity: models.MinSensitivity = None,
    separator: options.Separator = None,
    header: options.Header = None,
    skip: options.Skip = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Write a saved model's prediction for each row of a table."""
    import pandas as pd

    from evoframe.cli.shared.model_file import schema_of
    from evoframe.data.grid import ReadOptions
    from evoframe.data.matching import read_inputs
    from evoframe.data.writing import write_table

    out = None if str(out) == "-" else out
    as_json = _writes_json(out, as_json)
    options.check_outputs([out], [data, model_file])
    model = chosen_model(model_file, terms, min_sensitivity)
    if (interval or level) and not hasattr(model, "predict_interval"):
        raise ValueError(
            f"--interval is for a quantity, and {model_file} predicts classes. Leave it out: the "
            "probabilities say how sure the model is."
        )
    reading = options.from_flags(ReadOptions, context.params)
    schema = schema_of(model, model_file, intervals=bool(interval or level))
    X, copies = read_inputs(data, reading, schema, copy or ())
    answers = _answers(model, X)
    if interval or level:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* lies outside")  # the predictions have said so
            ends = model.predict_interval(X, **({"level": level} if level else {}))
        answers["low"], answers["high"] = ends.T.tolist()
    if clash := [name for name in copies if name in answers]:
        raise ValueError(f"Cannot copy {clash[0]!r}: the output has a column of that name.")
    columns = copies | answers
    if as_json:
        rows = zip(*columns.values(), strict=True)
        text = terminal.as_json([dict(zip(columns, row, strict=True)) for row in rows])
        terminal.write(text) if out is None else write_text(out, text)
    elif out is None:
        terminal.write(_as_csv(columns, for_screen=terminal.on_screen()))
    else:
        write_table(pd.DataFrame(columns), out)
    if out and not quiet:
        terminal.note(f"Wrote {len(X):,} prediction{'s' * (len(X) != 1)} to {out}.")


def _writes_json(out: Path | None, asked: bool) -> bool:
    """Let the file's name decide the format, and refuse a name that --json contradicts."""
    ending = out.suffix.lower() if out else ""
    if asked and ending not in ("", ".json", ".txt"):
        raise typer.BadParameter("with --json, end the name in .json.", param_hint="--out")
    if not asked and ending != ".json":
        options.check_table_name(out, "--out")
    return asked or ending == ".json"


def _answers(model: Any, X: pd.DataFrame) -> dict[str, list[Any]]:
    answers = {"prediction": model.predict(X).tolist()}
    if hasattr(model, "predict_proba"):
        for label, column in zip(model.classes_, model.predict_proba(X).T, strict=True):
            answers[f"probability_{label}"] = column.tolist()
    return answers


def _as_csv(columns: dict[str, list[Any]], *, for_screen: bool) -> str:
    def safe(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        return csv_cell(terminal.plain(cell) if for_screen else cell)

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(safe, columns))
    writer.writerows(zip(*(map(safe, cells) for cells in columns.values()), strict=True))
    return text.getvalue()
