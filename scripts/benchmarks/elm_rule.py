"""Count how often the C/S² rule, in its two readings, departs from greedy selection on C − S²."""

from _common import print_table

# isort: split
import numpy as np
from _elm_data import SETS, scaled

from evoframe import evolve
from evoframe.operators import accept_cs2, accept_greedy, acceptance
from evoframe.problems import ELMProblem

SEEDS = range(5)


def count(name):
    """Follow the paper's runs, and put each pair of parent and trial to all three rules."""
    counts = np.zeros(4, dtype=int)

    @acceptance
    def accept_and_count(parents, trials, context):
        greedy = accept_greedy.kernel(parents, trials, context)
        literal = accept_cs2.kernel(parents, trials, context, radius=False)
        radius = accept_cs2.kernel(parents, trials, context, radius=True)
        counts[:] += len(greedy), greedy.sum(), (literal != greedy).sum(), (radius != greedy).sum()
        return literal

    toolbox = ELMProblem(*scaled(name)).toolbox()
    toolbox.register("accept", accept_and_count)
    for seed in SEEDS:
        evolve(toolbox, population_size=50, generations=50, seed=seed)
    return counts


def main():
    counts = {name: count(name) for name in SETS}
    counts["all"] = sum(counts.values())
    print_table(
        ["Set", "Decisions", "Greedy accepts", "Literal rule differs", "Radius reading differs"],
        (
            (name, f"{total:,}", *(f"{n:,} ({n / total:.3%})" for n in others))
            for name, (total, *others) in counts.items()
        ),
    )


if __name__ == "__main__":
    main()
