"""Fit time and peak memory of the default models as tables grow, each fit in a fresh process.

Usage: scale.py [PICTURE.png]
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor

from _common import print_table, timed

# isort: split
from _planted import planted, recovery
from matplotlib.figure import Figure
from sklearn.ensemble import HistGradientBoostingClassifier

from evoframe import EvolutionaryELMClassifier, ResponseSurfaceClassifier

ROWS, INPUTS = (1_000, 10_000, 100_000, 1_000_000), 30
WIDE = (2_000, 1_000)
MODELS = {
    "Gradient boosting": HistGradientBoostingClassifier(early_stopping=False, random_state=0),
    "Response surface": ResponseSurfaceClassifier(random_state=0),
    "ELM": EvolutionaryELMClassifier(random_state=0),
}


def measure(name, shape):
    """Return seconds, the whole process's peak in MiB, test error, and a note on the terms."""
    X, y = planted(*shape)
    seconds, model = timed(MODELS[name].fit, X, y > 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    X, y = planted(5_000, shape[1], seed=1)
    terms = "{} of 3, {} spurious".format(*recovery(model)) if hasattr(model, "terms_") else ""
    return seconds, peak, 1 - model.score(X, y > 0), terms


def rows(results):
    for shape in (*((n, INPUTS) for n in ROWS), WIDE):
        for name in MODELS:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
                results[name, shape] = fresh.submit(measure, name, shape).result()
            seconds, peak, error, terms = results[name, shape]
            ratio = seconds / results["Gradient boosting", shape][0]
            cells = f"{seconds:.2f}", f"{ratio:.1f}×", f"{peak:.0f}", f"{error:.3f}", terms
            yield "{:,} × {:,}".format(*shape), name, *cells


def draw(results, path):
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    for column, (ax, label) in enumerate(
        zip(figure.subplots(1, 2), ("Fit time, s", "Peak memory, MiB"), strict=True)
    ):
        for name in MODELS:
            ax.plot(ROWS, [results[name, (n, INPUTS)][column] for n in ROWS], "o-", label=name)
        ax.set(
            xscale="log",
            yscale="linear" if column else "log",
            xlabel=f"Rows of {INPUTS} inputs",
            ylabel=label,
        )
        ax.spines[["top", "right"]].set_visible(False)
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    results = {}
    print_table(
        ["Table", "Model", "Fit, s", "To boosting", "Peak, MiB", "Test error", "Planted terms"],
        rows(results),
    )
    if sys.argv[1:]:
        draw(results, sys.argv[1])
