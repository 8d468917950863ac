"""A callback that shows how a run is going."""

import sys
import time
from typing import Any, TextIO

_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 20


class Progress:
    """A callback that reports the generation and the best fitness so far.

    On a terminal it redraws one line. Elsewhere it writes a line for each tenth of the run.

    Parameters
    ----------
    stream : text file, optional
        Standard error by default.

    Examples
    --------
    >>> import sys
    >>> from evoframe import evolve, problems
    >>> toolbox = problems.zdt1().toolbox()
    >>> result = evolve(toolbox, generations=0, callbacks=[Progress(sys.stdout)])
    [####################] generation 0, 100 evaluations
    """

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream
        self._shown = (-1, 0.0)  # the tenth of the run, and the time

    def __call__(self, run: Any) -> None:
        stream = self._stream or sys.stderr
        live, done = stream.isatty(), run.stop_reason is not None
        tenth, now = int(run.progress * 10), time.monotonic()
        pause = _REDRAW_SECONDS if live else 100 * _REDRAW_SECONDS
        if not (done or tenth != self._shown[0] or now - self._shown[1] >= pause):
            return
        self._shown = (tenth, now)
        entry = run.logbook[-1]
        bar = "#" * int(run.progress * _BAR_WIDTH)
        line = f"[{bar:.<{_BAR_WIDTH}}] generation {entry['gen']}"
        line += f", {entry['evaluations']:,} evaluations"
        if isinstance(entry.get("best"), float):
            line += f", best {entry['best']:.6g}{' (infeasible)' if entry.get('violation') else ''}"
        end = "" if live and not done else "\n"
        print(f"\r{line}\x1b[K" if live else line, end=end, file=stream, flush=True)
