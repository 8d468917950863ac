"""Draw the picture of docs/objectives.md: ``fronts_picture.py docs/pictures/fronts.png``."""

import sys
from pathlib import Path

from evoframe import evolve, plot, problems
from evoframe.report import canvas

if __name__ == "__main__":
    figure, axes = canvas.panels(["Two objectives: ZDT3", "Five objectives: DTLZ2"], 3.5)
    shown = problems.zdt3(), problems.dtlz2(n_objectives=5)
    for ax, problem in zip(axes.values(), shown, strict=True):
        plot.front(evolve(problem.toolbox(), population_size=126, generations=200, seed=0), ax=ax)
    with Path(sys.argv[1]).open("wb") as file:
        canvas.save(figure, file)
