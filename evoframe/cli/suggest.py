"""``evoframe suggest``: the next experiments, from a sheet of those that were made."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evoframe._support.specs import parse_value
from evoframe.cli import options, output
from evoframe.cli.options import option


def command(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A row for each experiment.")],
    target: Annotated[str, option("The results. A row with none is pending.", metavar="COL")],
    n: Annotated[int, option("How many experiments.", "-n", min=1, max=1000, metavar="N")] = 1,
    maximize: Annotated[bool, option("Greater results are better.", "--maximize")] = False,
    bounds: Annotated[
        list[str] | None,
        option("heat=100,220, salt=A,B or FILE.py:SPACE. Repeat it.", metavar="COL=LOW,HIGH"),
    ] = None,
    ignore: Annotated[list[str] | None, option("Columns to leave out.", metavar="COLS")] = None,
    out: Annotated[Path | None, option("Write a table, such as next.csv.", metavar="FILE")] = None,
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    *,
    reading: options.Reading,
) -> None:
    """Propose the next experiments, from a table of settings and results."""
    from evoframe.cli.named import UserFiles, names_code
    from evoframe.data import write
    from evoframe.data.grid import find_column
    from evoframe.experiments import read_experiments, suggest

    options.check_table_name(out, "--out")
    space: dict[str, Any] = {}
    for text in bounds or ():
        name, named, ends = text.rpartition("=")
        with options.wrong_usage("--bounds"):
            if not (named or names_code(text)):
                raise ValueError("name the column, as in heat=100,220.")
            values = [parse_value(end.strip()) for end in ends.split(",")]
            space |= {name: values} if named else UserFiles().variable(text)
    table = read_experiments(data, target, reading.read_options())
    target = find_column(target, table.columns.tolist())

    def is_own(path: Path) -> bool:
        earlier = write.read_output(path)
        return set(earlier) <= set(table) and not earlier[target].any()

    write.check_outputs([(out, is_own)], [data], overwrite=overwrite, measured=[target])
    ahead = suggest(table, target, n, maximize=maximize, bounds=space, ignore=ignore, seed=seed)
    if out is None:
        shown = write.escaped(ahead, output.plain) if output.on_screen() else ahead
        output.write(write.as_csv(shown))
    else:
        write.write_table(ahead, out)
