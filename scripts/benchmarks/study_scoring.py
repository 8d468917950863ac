"""How the CPU time of a benchmark with ten objectives grows with its budget."""

import time

from evoframe.study import benchmark


def seconds(strategy, budget):
    started = time.process_time()
    benchmark([strategy], ["dtlz2:n_objectives=10"], max_evaluations=budget, seeds=3)
    return time.process_time() - started


if __name__ == "__main__":
    seconds("nsga3", 500)  # loads the libraries
    for strategy in ("nsga3", "nsga2"):
        short, long = (seconds(strategy, budget) for budget in (3000, 30_000))
        print(f"{strategy}: {short:.2f} s and {long:.2f} s, a ratio of {long / short:.1f}")
