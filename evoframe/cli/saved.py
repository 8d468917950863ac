"""``evoframe predict``, ``show`` and ``optimize``: the commands that use a saved model."""

import math
import re
import warnings
from collections.abc import Collection, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

from typer import BadParameter

import evoframe
from evoframe._support.files import write_text
from evoframe._support.messages import suggest, warn
from evoframe.cli import options, output
from evoframe.cli.options import count, option, switch
from evoframe.report.document import Table, coefficients, write_coefficients

Format = StrEnum("Format", "text latex python sql excel")

_OWN_COLUMNS = "prediction", "(?s)probability_.*", "low", "high"
_MODEL = options.argument("A file from `fit --out`.", "MODEL")
_TERMS = count("Use the equation of this size from `show --front`.")
_SHARE = options.must(lambda level: 0 < level < 1, "give a share between 0 and 1, such as 0.95.")
_LEVEL = option("An interval's share: 0.9, or 0.95 for coefficients.", "P", callback=_SHARE)


def predict(
    *,
    model_file: Path = _MODEL,
    data: str = options.DATA,
    out: Path | None = option("Write a .csv, .tsv, .xlsx, .parquet or .json file.", "FILE"),
    copy: list[str] | None = option("Copy columns, such as an id, to the output.", "COLS"),
    interval: bool = switch("Add a low and a high. A share may follow it.", "--interval"),
    level: float | None = _LEVEL,
    terms: int | None = _TERMS,
    min_sensitivity: float | None = options.MIN_SENSITIVITY,
    overwrite: bool = options.OVERWRITE,
    as_json: bool = options.JSON,
    quiet: bool = options.QUIET,
    reading: options.Reading,
) -> None:
    """Write a saved model's prediction for each row of a table."""
    from evoframe.data import write
    from evoframe.estimators.encoding.files import read_inputs

    out = None if str(out) == "-" else out
    ending = out.suffix.lower() if out else ""
    if as_json and ending not in ("", ".json", ".txt"):
        raise BadParameter("with --json, end the name in .json.", param_hint="--out")
    if not (as_json := as_json or ending == ".json"):
        options.table_name(out)
    interval = interval or level is not None
    model = _load(model_file, terms, min_sensitivity)
    if interval and not hasattr(model, "predict_interval"):
        raise ValueError(f"--interval is for a quantity, and {model_file} predicts classes.")
    X, table = read_inputs(data, reading.read_options(), model, copy or (), interval)
    target = model.target_name_ or ""
    known = {*table, *(model._origin.columns if model._origin else model.input_kinds_)} - {target}

    def is_own(path: Path) -> bool:
        """Earlier predictions may be replaced, unless a target has been filled in beside them."""
        earlier = write.read_output(path)
        is_copy = target in table and [*earlier.get(target, table[target])] == [*table[target]]
        return write.is_table(*_OWN_COLUMNS, copied=known | {target} if is_copy else known)(path)

    measured = [target] if target else []
    write.check_outputs([(out, is_own)], [data, model_file], overwrite=overwrite, measured=measured)
    answers = {"prediction": model.predict(X)}
    with warnings.catch_warnings(action="ignore"):  # the predictions have said it all
        if hasattr(model, "predict_proba"):
            names = [f"probability_{label}" for label in model.classes_]
            answers |= zip(names, model.predict_proba(X).T, strict=True)
        if interval:
            answers["low"], answers["high"] = model.predict_interval(X, level or 0.9).T
    for name in answers.keys() & set(table):
        raise ValueError(f"Cannot copy {name!r}: the output has a column of that name.")
    if as_json:
        text = output.as_json(table.assign(**answers).to_dict("records"))
        output.write(text) if out is None else write_text(out, text)
    else:
        output.deliver(table.assign(**answers), out)


def show(
    model_file: Path = _MODEL,
    format: Format = option("Python, SQL and Excel stand alone.", default=Format.text),
    precision: int | None = count("Significant digits of text and LaTeX.", max=17),
    probability_of: str | None = option("SQL and Excel: give this class's probability.", "CLASS"),
    columns: list[str] | None = option("Excel: the headings of another sheet, from A on.", "COLS"),
    coefficients: bool = switch("List the unshrunk coefficients.", "--coefficients"),
    level: float | None = _LEVEL,
    front: bool = switch("List the best equation of each size.", "--front"),
    terms: int | None = _TERMS,
    min_sensitivity: float | None = options.MIN_SENSITIVITY,
    as_json: bool = options.JSON,
) -> None:
    """Print a saved model."""
    style: Any = {"precision": precision, "probability_of": probability_of, "columns": columns}
    style = {name: value for name, value in style.items() if value}
    styled = bool(style) or format != Format.text
    for flag, is_misused, reason in [
        ("--front", front and styled, "it takes no --format or --precision. Use --terms."),
        ("--coefficients", coefficients and (styled or front), "it takes no other form of output."),
        ("--level", level and not coefficients, "it belongs to --coefficients."),
    ]:
        if is_misused:
            raise BadParameter(reason, param_hint=flag)
    model, level = _load(model_file, terms, min_sensitivity, coefficients or styled), level or 0.95
    if styled:
        style |= {"columns": _names(columns, model.input_kinds_)} if columns else {}
        with options.wrong_usage(without=lambda: model.equation(str(format))):
            text = model.equation(str(format), **style)
    if as_json:
        output.show_json(model_as_json(model, level) | ({"equation": text} if styled else {}))
    elif coefficients:
        with warnings.catch_warnings(action="ignore"):  # the table's notes say the same
            output.show(write_coefficients(model.coefficient_table(level), level))
    elif not hasattr(model, "equation") or not (front or styled):
        output.show(model.summary())
    elif front:
        rows = [
            [f"{'*' * row.chosen} {row.n_terms}".strip(), f"{row.error:.4g}", row.equation]
            for row in model.front_.itertuples()
        ]
        output.show(Table("", ["terms", "training error", "equation"], rows, n_labels=3))
    else:
        output.write(text.rstrip("\n") + "\n")
        if format == Format.excel:
            output.note(_layout(model, style.get("columns")))
        elif format == Format.sql:
            output.note("Select it beside a key, since a database may return rows in any order.")


def _layout(model: Any, columns: list[str] | None) -> str:
    from evoframe.estimators.equation.export import Excel

    source = Excel(model._current, model._encoding, model._origin, columns)
    used = sorted(model._current.sources, key=source.cell)
    cells = ", ".join(f"{name} in {source.cell(name)}" for name in used)
    return f"Paste it into row 2, and fill down. It reads {cells or 'no cell'}."


def optimize(
    model_file: Path = _MODEL,
    maximize: bool = switch("Find the highest response. This is the default.", "--maximize"),
    minimize: bool = switch("Find the lowest response.", "--minimize"),
    target: float | None = option("Find settings that give this response.", "VALUE"),
    bounds: list[str] | None = option("Search in temp=150..180 or site=a,b.", "COL=RANGE"),
    fixed: list[str] | None = option("Hold a column at a value. Repeat it.", "COL=VALUE"),
    continuous: list[str] | None = option("Allow fractions in whole-numbered columns.", "COLS"),
    probability_of: str | None = option("The response's class; of two, the second.", "CLASS"),
    level: float | None = _LEVEL,
    terms: int | None = _TERMS,
    seed: int = options.SEED,
    as_json: bool = options.JSON,
) -> None:
    """Find the inputs that maximise, minimise or hit a value of a saved model's response."""
    if maximize + minimize + (target is not None) > 1:
        raise BadParameter("give only one of --maximize, --minimize and --target.")
    model = _load(model_file, terms, None, needs_equation=True)
    kinds = model.input_kinds_
    ranges = _by_column(bounds, kinds, "--bounds")
    levels = {column.name: getattr(column, "levels", ()) for column in model._encoding.columns}
    with options.wrong_usage():
        result = model.optimize(
            not minimize,
            {name: _range(text, kinds[name], levels[name]) for name, text in ranges.items()},
            _by_column(fixed, kinds, "--fixed"),
            target=target,
            continuous=_names(continuous, kinds),
            probability_of=probability_of,
            level=level or 0.9,
            seed=seed,
        )
    output.show_json(dict(result)) if as_json else output.show(repr(result))


def _names(texts: list[str] | None, known: Collection[str]) -> list[str]:
    """Split lists at their commas, unless one is a known name that holds a comma."""
    lists = ([text] if text in known else map(str.strip, text.split(",")) for text in texts or ())
    return [name for names in lists for name in names]


def _by_column(texts: list[str] | None, kinds: Mapping[str, str], flag: str) -> dict[str, str]:
    """Split after the longest column name that fits, since names and levels may hold an = too."""
    found = {}
    for text in texts or ():
        if "=" not in text:
            raise BadParameter(f"{text!r} is not COLUMN=VALUE.", param_hint=flag)
        starts = {name: re.match(rf"\s*{re.escape(name)}\s*=", text) for name in kinds}
        if not (matches := {name: match.end() for name, match in starts.items() if match}):
            typed = text.partition("=")[0]
            reason = f"the model has no column {typed!r}. {suggest(typed, kinds)}"
            raise BadParameter(reason, param_hint=flag)
        if (name := max(matches, key=len)) in found:
            raise BadParameter(f"{name!r} is given twice.", param_hint=flag)
        found[name] = text[matches[name] :].strip()
    return found


def _range(text: str, kind: str, levels: tuple[str, ...]) -> list[Any]:
    if kind == "category":
        return _names([text], levels)
    ends = text.split(".." if ".." in text or kind == "date" else ":" if ":" in text else ",")
    if len(ends) != 2:
        raise BadParameter(f"{text!r} is not LOW..HIGH.", param_hint="--bounds")
    return [end.strip() for end in ends]


def _load(path: Path, n_terms: int | None, rate: float | None, needs_equation: bool = False) -> Any:
    """Load a model, and switch to the row of its front that the flags ask for."""
    try:
        model: Any = evoframe.load(path)
    except OSError as error:
        cause = f"Cannot read the model {path}: {error.strerror or error}."
        raise type(error)(f"{cause} `evoframe fit DATA --out FILE` writes one.") from error
    if (needs_equation or n_terms) and not hasattr(model, "equation"):
        raise ValueError(f"{path} holds an ELM, which has no equation. Fit with --model surface.")
    if rate is not None and hasattr(model, "equation"):
        raise ValueError(f"--min-sensitivity chooses among networks, and {path} holds an equation.")
    use_sensitivity(model, rate)
    return model if n_terms is None else model.use_front(n_terms)


def use_sensitivity(model: Any, rate: float | None) -> None:
    """Switch an ELM to the network of ``--min-sensitivity``, or else to the nearest."""
    if rate is None:
        return
    if (reach := model.sensitivity_front_["MS"].max()) < rate - 1e-4:
        warn(f"No network has a worst class rate of {rate:g}. The best, {reach:.3f}, is used.")
    model.use_front(rate if math.isnan(reach) else min(rate, reach))


def model_as_json(model: Any, level: float = 0.95) -> dict[str, Any]:
    """Describe a fitted model for scripts."""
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
        facts |= {"equation": model.equation(), "n_terms": model.n_terms_}
        facts |= {"terms": model.terms_, "link": getattr(model, "link_", None)}
        table = coefficients(model, level)
        facts["coefficients"] = None if table is None else table.to_dict("records")
        facts["coefficient_notes"] = [] if table is None else table.attrs["notes"]
    else:
        facts["n_hidden"] = model.n_hidden_
        facts["sensitivity_front"] = model.sensitivity_front_.to_dict("records")
    return facts | {"front": model.front_.to_dict("records")}
