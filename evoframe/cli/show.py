"""``evoframe show``: a saved model as text, as a table of coefficients, or as code."""

import warnings
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from evoframe.cli import options, output
from evoframe.cli.options import option

Format = StrEnum("Format", ["text", "latex", "python", "sql", "excel"])
_SHARE = options.must(lambda level: 0 < level < 1, "give a share between 0 and 1, such as 0.95.")
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `fit --out`.")]
Terms = Annotated[int | None, options.count("Use the equation of this size from `show --front`.")]
_LEVEL = "The share that an interval covers: 0.9 for predictions, and 0.95 for coefficients."
Level = Annotated[float | None, option(_LEVEL, metavar="P", callback=_SHARE)]


def command(
    model_file: ModelFile,
    format: Annotated[
        Format, option("Python, SQL and Excel stand alone, and predict alike.")
    ] = Format.text,
    precision: Annotated[
        int | None, option("Significant digits of text and LaTeX.", min=1, max=17, metavar="N")
    ] = None,
    probability_of: Annotated[
        str | None, option("SQL and Excel: give this class's probability.", metavar="CLASS")
    ] = None,
    columns: Annotated[
        list[str] | None, option("Excel: the headings of another sheet, from A on.", metavar="COLS")
    ] = None,
    coefficients: Annotated[
        bool, option("List the unshrunk coefficients, with intervals.", "--coefficients")
    ] = False,
    level: Level = None,
    front: Annotated[bool, option("List the best equation of each size.", "--front")] = False,
    terms: Terms = None,
    min_sensitivity: options.MinSensitivity = None,
    as_json: options.Json = False,
) -> None:
    """Print a saved model."""
    styled = format != Format.text or precision is not None
    is_formula = format in (Format.sql, Format.excel)
    for flag, is_misused, reason in [
        ("--front", front and styled, "it takes no --format or --precision. Use --terms."),
        ("--coefficients", coefficients and (styled or front), "it takes no other form of output."),
        ("--level", level and not coefficients, "it belongs to --coefficients."),
        ("--columns", columns and format != Format.excel, "it belongs to --format excel."),
        ("--probability-of", probability_of and not is_formula, "it needs --format sql or excel."),
    ]:
        if is_misused:
            raise typer.BadParameter(reason, param_hint=flag)
    model, level = chosen_model(model_file, terms, min_sensitivity), level or 0.95
    if not hasattr(model, "equation") and (coefficients or format != Format.text):
        advice = "Leave out the flags for its summary, or fit with --model surface."
        raise ValueError(f"{model_file} holds an ELM, which has no equation. {advice}")
    style: dict[str, Any] = {"precision": precision} if precision else {}
    if probability_of is not None:
        from evoframe.estimators.target import class_position

        with options.wrong_usage("--probability-of"):
            class_position(model._target, probability_of)
        style["probability_of"] = probability_of
    if columns:  # a known name may hold a comma
        parts = ([text] if text in model.input_kinds_ else text.split(",") for text in columns)
        style["columns"] = [name.strip() for names in parts for name in names]

    if as_json:
        output.show_json(model_as_json(model, level, format=str(format), **style))
    elif coefficients:
        from evoframe.report.document import write_coefficients

        with warnings.catch_warnings(action="ignore"):  # the table's notes say the same
            table = write_coefficients(model.coefficient_table(level), level)
        output.show(output.table(table.header, table.rows), "", output.indented(table.note))
    elif not hasattr(model, "equation") or not (front or styled):
        output.show(model.summary())
    elif front:
        rows = [
            [f"{'*' * row.chosen} {row.n_terms}".strip(), f"{row.error:.4g}", row.equation]
            for row in model.front_.itertuples()
        ]
        output.show(output.table(["terms", "training error", "equation"], rows, left=3))
    else:
        output.write(model.equation(str(format), **style).rstrip("\n") + "\n")
        if format == Format.excel:
            output.note(_layout(model, style.get("columns")))
        elif format == Format.sql:
            output.note("Select it beside a key, since a database may return rows in any order.")


def _layout(model: Any, columns: list[str] | None) -> str:
    from evoframe.estimators.equation.export import Source

    source = Source.of(model._encoding, model._origin, columns)
    used = sorted(set().union(*model._current.term_columns), key=source.cell)
    cells = ", ".join(f"{name} in {source.cell(name)}" for name in used)
    return f"Paste it into row 2, and fill down. It reads {cells or 'no cell'}."


def chosen_model(path: Path, n_terms: int | None, min_sensitivity: float | None) -> Any:
    """Load a model, and switch to the row of its front that the flags ask for."""
    from evoframe.estimators import load

    try:
        model = load(path)
    except OSError as error:
        cause = f"Cannot read the model {path}: {error.strerror or error}."
        raise type(error)(f"{cause} `evoframe fit DATA --out FILE` writes one.") from error
    if n_terms is not None and not hasattr(model, "equation"):
        raise ValueError(f"--terms chooses among equations, and {path} holds an ELM.")
    if min_sensitivity is not None and hasattr(model, "equation"):
        raise ValueError(f"--min-sensitivity chooses among networks, and {path} holds an equation.")
    options.use_sensitivity(model, min_sensitivity)
    return model if n_terms is None else model.use_front(n_terms)


def model_as_json(model: Any, level: float = 0.95, **style: Any) -> dict[str, Any]:
    """Describe a fitted model for scripts. `style` goes to its `equation`."""
    from evoframe.report.document import coefficients

    facts = {
        "estimator": type(model).__name__,
        "parameters": model.get_params(deep=False),
        "target": model.target_name_,
        "classes": getattr(model, "classes_", None),
        "threshold": getattr(model, "threshold_", None),
        "inputs": model.input_kinds_,
        "input_ranges": model.input_ranges_,
        "imputed_values": model.imputed_values_,
        "stop_reason": model.stop_reason_,
    }
    if hasattr(model, "equation"):
        facts |= {"equation": model.equation(**style), "n_terms": model.n_terms_}
        facts |= {"terms": model.terms_, "link": getattr(model, "link_", None)}
        table = coefficients(model, level)
        facts["coefficients"] = None if table is None else table.to_dict("records")
        facts["coefficient_notes"] = [] if table is None else table.attrs["notes"]
    else:
        facts["n_hidden"] = model.n_hidden_
        facts["sensitivity_front"] = model.sensitivity_front_.to_dict("records")
    return facts | {"front": model.front_.to_dict("records")}
