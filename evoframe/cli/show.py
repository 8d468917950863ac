"""``evoframe show``: a saved model as text, LaTeX or Python."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from evoframe.cli.shared import models, options, terminal
from evoframe.cli.shared.options import option


class Format(StrEnum):
    text = "text"
    latex = "latex"
    python = "python"


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `fit --out`.")]
Terms = Annotated[
    int | None, option("Use the equation of this size from `show --front`.", min=1, metavar="N")
]


def command(
    model_file: ModelFile,
    format: Annotated[Format, option("Python stands alone, and predicts alike.")] = Format.text,
    precision: Annotated[
        int | None, option("Significant digits of text and LaTeX.", min=1, max=17, metavar="N")
    ] = None,
    front: Annotated[bool, option("List the best equation of each size.", "--front")] = False,
    terms: Terms = None,
    min_sensitivity: models.MinSensitivity = None,
    as_json: options.Json = False,
) -> None:
    """Print a saved model."""
    if front and (format != Format.text or precision):
        raise typer.BadParameter(
            "it takes no --format or --precision. Choose one equation with --terms.",
            param_hint="--front",
        )
    model = chosen_model(model_file, terms, min_sensitivity)
    digits = {} if precision is None else {"precision": precision}
    if not hasattr(model, "equation") and format != Format.text:
        raise ValueError(
            f"{model_file} holds an ELM, which has no equation to write as {format}. Leave out "
            "--format for its summary, or fit with --model surface."
        )
    if as_json:
        terminal.show_json(model_as_json(model, format=str(format), **digits))
    elif not hasattr(model, "equation") or not (front or digits or format != Format.text):
        terminal.show(model.summary())
    elif front:
        rows = [
            [f"{'*' * row.chosen} {row.n_terms}".strip(), f"{row.error:.4g}", row.equation]
            for row in model.front_.itertuples()
        ]
        terminal.show(terminal.table(["terms", "training error", "equation"], rows, left=3))
    else:
        terminal.write(model.equation(str(format), **digits).rstrip("\n") + "\n")


def chosen_model(path: Path, n_terms: int | None, min_sensitivity: float | None) -> Any:
    """Load a model, and switch to the row of its front that the flags ask for."""
    from evoframe.cli.shared.model_file import load_model

    model = load_model(path, None)
    is_equation = hasattr(model, "equation")
    if n_terms is not None and not is_equation:
        raise ValueError(f"--terms chooses among equations, and {path} holds an ELM.")
    if min_sensitivity is not None and is_equation:
        raise ValueError(f"--min-sensitivity chooses among networks, and {path} holds an equation.")
    models.use_sensitivity(model, min_sensitivity)
    return model if n_terms is None else model.use_front(n_terms)


def model_as_json(model: Any, **style: Any) -> dict[str, Any]:
    """Describe a fitted model for scripts. `style` goes to its `equation`."""
    facts = {
        "estimator": type(model).__name__,
        "parameters": model.get_params(deep=False),
        "target": model.target_name_,
        "classes": getattr(model, "classes_", None),
        "inputs": model.input_kinds_,
        "input_ranges": model.input_ranges_,
        "imputed_values": model.imputed_values_,
        "stop_reason": model.stop_reason_,
    }
    if hasattr(model, "equation"):
        facts |= {"equation": model.equation(**style), "n_terms": model.n_terms_}
        facts |= {"terms": model.terms_, "link": getattr(model, "link_", None)}
    else:
        facts["n_hidden"] = model.n_hidden_
        facts["sensitivity_front"] = model.sensitivity_front_.to_dict("records")
    return facts | {"front": model.front_.to_dict("records")}
