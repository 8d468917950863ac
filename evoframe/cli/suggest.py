"""``evoframe suggest``: the next experiments, from a sheet of those that were made."""

from pathlib import Path
from typing import Any

from evoframe._support.registry import parse_value
from evoframe.cli import options, output
from evoframe.cli.named import UserFiles, names_code
from evoframe.cli.options import count, option, switch, table_name


def suggest(
    *,
    data: str = options.argument("A row for each experiment.", "DATA"),
    target: str = option("The results. A row with none is pending.", "COL", default=...),
    n: int = count("How many experiments.", names=["-n"], default=1, max=1000),
    maximize: bool = switch("Greater results are better.", "--maximize"),
    bounds: list[str] | None = option("heat=100,220, salt=A,B or FILE.py:SPACE.", "COL=LOW,HIGH"),
    ignore: list[str] | None = option("Columns to leave out.", "COLS"),
    out: Path | None = option("Write a table, such as next.csv.", "FILE", callback=table_name),
    overwrite: bool = options.OVERWRITE,
    seed: int = options.SEED,
    reading: options.Reading,
) -> None:
    """Propose the next experiments, from a table of settings and results."""
    from evoframe.data import write
    from evoframe.data.grid import find_column
    from evoframe.experiments import read_experiments, suggest

    space: dict[str, Any] = {}
    for text in bounds or ():
        name, named, ends = text.rpartition("=")
        with options.wrong_usage("--bounds"):
            if not (named or names_code(text)):
                raise ValueError("name the column, as in heat=100,220.")
            values = [parse_value(end.strip()) for end in ends.split(",")]
            space |= {name: values} if named else UserFiles().find(text, "variable")
    table = read_experiments(data, target, reading.read_options())
    target = find_column(target, table.columns.tolist())

    def is_own(path: Path) -> bool:
        earlier = write.read_output(path)
        return set(earlier) <= set(table) and not earlier[target].any()

    write.check_outputs([(out, is_own)], [data], overwrite=overwrite, measured=[target])
    ahead = suggest(table, target, n, maximize=maximize, bounds=space, ignore=ignore, seed=seed)
    output.deliver(ahead, out)
