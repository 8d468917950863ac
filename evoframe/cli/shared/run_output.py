"""What `evoframe run` prints and writes."""

import csv
import io
import math
import statistics
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from evoframe._support.escape import csv_cell
from evoframe._support.files import write_text
from evoframe.cli.shared import options, terminal
from evoframe.cli.shared.seeds import Plan, Record

_MEASURES: Sequence[str] = ("best", "hypervolume")
_ENDINGS = {"stop_reason": "stopped by", "message": "outcome"}
_LONGEST_SOLUTION = 400  # characters of a list of genes; --json has them all


def present(plan: Plan, records: list[Record], flags: Mapping[str, Any]) -> None:
    """Print the runs, and write their curves if that was asked for."""
    parts = plan.part_names()
    if flags["as_json"]:
        runs = [{key: record[key] for key in record if key != "logbook"} for record in records]
        asked = {name: flags[name] for name in ("problem", "data", "strategy")}
        settings = options.parse_settings(flags["settings"])
        terminal.show_json(
            {**asked, "settings": settings, "parts": parts, **plan.limits, "runs": runs}
        )
    else:
        detail = "minimised" + (f" by {plan.strategy}" if plan.strategy else "")
        if parts:
            size = plan.limits["population_size"]
            detail = (f"population {size:,}; " if size else "") + ", ".join(parts.values())
        terminal.show(terminal.heading(flags["problem"], detail), _table(records))
        terminal.show(*_summary(plan, records))
    if flags["csv_file"]:
        write_text(flags["csv_file"], _curves(records))
        if not flags["quiet"]:
            terminal.note(f"Wrote each generation's best to {flags['csv_file']}.")


def _table(records: Sequence[Record]) -> Any:
    def figures(record: Record) -> dict[str, str]:
        shown = {name: record[name] for name in (*_MEASURES, "violation") if name in record}
        if "best" not in record:
            shown["front"] = len(record["front"])
        elif "front" in record:
            shown |= record["objectives"]
            if "minimum_sensitivity" in record and "minimum_sensitivity" not in shown:
                shown["worst class"] = record["minimum_sensitivity"]
        return {
            "seed": record["seed"],
            **{name: f"{value:.6g}" for name, value in shown.items()},
            **{name: f"{record[name]:,}" for name in ("generations", "evaluations")},
            **{title: record[key] for key, title in _ENDINGS.items() if key in record},
        }

    rows = [figures(record) for record in records]
    return terminal.table([*rows[0]], [[*row.values()] for row in rows], left=0)


def _summary(plan: Plan, records: Sequence[Record]) -> list[str]:
    lines = []
    feasible = [record for record in records if not record.get("violation")]
    if lost := len(records) - len(feasible):
        lines.append(f"No feasible point was found in {lost} of {len(records)} runs.")
    for name in _MEASURES:
        counted = feasible if name == "best" else records
        if len(values := [record[name] for record in counted if name in record]) > 1:
            lines.append(
                f"Median {name} {statistics.median(values):.6g}, from {min(values):.6g} to "
                f"{max(values):.6g} over {len(values)} seeds."
            )
    if plan.goal.ordered:
        winner = max(records, key=lambda record: _merit(plan, record))
        title = "Best solution" if feasible else "Least violation"
        if winner["solution"] is not None:
            lines += [f"{title}, from seed {winner['seed']}:", _spelt(winner["solution"])]
    if not plan.goal.ordered or plan.strategy in ("nsga2", "nsga3"):
        lines.append("With --json, each front's objectives and solutions are printed.")
    if plan.inputs is not None:
        lines.append("Inputs are scaled, and all rows were trained on. `evoframe fit` validates.")
    return ["", *lines]


def _merit(plan: Plan, record: Record) -> tuple[float, bool, float]:
    score = plan.goal.reported(record["best"])
    return -record.get("violation", 0), not math.isnan(score), score


def _spelt(solution: Any) -> str:
    if isinstance(solution, dict):
        return "\n".join(f"  {name} = {_spelt(one).strip()}" for name, one in solution.items())
    if isinstance(solution, float):
        return f"  {solution:.6g}"
    if not isinstance(solution, list):
        return textwrap.indent(str(solution), "  ")
    items = ", ".join(f"{one:.6g}" if isinstance(one, float) else str(one) for one in solution)
    return f"  [{textwrap.shorten(items, _LONGEST_SOLUTION, placeholder=' …')}]"


def _curves(records: Sequence[Record]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    names = [name for name in records[0]["logbook"][0] if name not in ("gen", "nevals")]
    writer.writerow(["seed", "generation", *map(csv_cell, names)])
    for record in records:
        for entry in record["logbook"]:
            writer.writerow([record["seed"], entry["gen"], *(entry[name] for name in names)])
    return text.getvalue()
