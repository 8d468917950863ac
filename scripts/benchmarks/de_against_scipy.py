"""DE/rand/1/bin at one setting, in evoframe and in SciPy: 30 variables and 300 generations."""

from functools import partial

from _common import print_table

# isort: split
from _optimizers import scipy_de

from evoframe.study import benchmark

VARIABLES, GENERATIONS = 30, 300
F, CR = 0.5, 0.9
OURS = f"de:donor.f={F}:recombine.cr={CR}:vary.repair=redraw"  # as SciPy repairs


def rows(size, functions, seeds):
    settings = {"strategy": "rand1bin", "mutation": F, "recombination": CR, "init": "random"}
    result = benchmark(
        {"ours": OURS, "SciPy": partial(scipy_de, popsize=size // VARIABLES, **settings)},
        {name: f"{name}:dimensions={VARIABLES}" for name in functions},
        max_evaluations=size * (GENERATIONS + 1),
        population_size=size,
        seeds=seeds,
    )
    values, overhead = result.table(), result.table("overhead")
    for name, p in result.rank_sum_tests().set_index("problem")["p"].items():
        speed_up = overhead.loc[name, "SciPy"] / overhead.loc[name, "ours"]
        yield name, size, *(f"{x:.4g}" for x in values.loc[name]), f"{p:.2f}", f"{speed_up:.1f}×"


if __name__ == "__main__":
    print_table(
        ("Function", "Population", "Our median", "SciPy's", "p", "Speed-up"),
        [
            *rows(60, ("sphere", "rosenbrock", "rastrigin", "ackley"), 25),
            *rows(450, ("rastrigin",), 9),
        ],
    )
