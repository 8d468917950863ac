"""Time DE on a vectorised 30-dimensional Rastrigin against SciPy's, for 300 generations."""

from statistics import median

from _common import print_table, timed

# isort: split
from _scipy_de import our_de, scipy_de

from evoframe.problems import rastrigin

SEEDS = range(9)
GENERATIONS = 300


def row(population_size):
    problem = rastrigin(30)
    seconds, costs = {our_de: [], scipy_de: []}, {our_de: [], scipy_de: []}
    for seed in SEEDS:
        for run in seconds:  # in turn, so that both meet the same machine
            took, (cost, _) = timed(run, problem, population_size, GENERATIONS, seed)
            seconds[run].append(took)
            costs[run].append(cost)
    ours, theirs = map(median, seconds.values())
    bests = (f"{median(found):.1f}" for found in costs.values())
    return population_size, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}×", *bests


if __name__ == "__main__":
    print(f"Medians of {len(SEEDS)} seeds\n")
    header = ("Population", "Ours, s", "SciPy, s", "Speed-up", "Our best", "SciPy's best")
    print_table(header, map(row, (60, 450)))
