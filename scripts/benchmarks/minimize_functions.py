"""`minimize` at its defaults on real variables: BBOB, CEC 2022, curve fits, and overhead."""

from functools import cache, partial
from pathlib import Path

from _common import print_table

# isort: split
import minionpy
import numpy as np
from _curves import CURVES, fit
from _optimizers import evaluations_needed, minion, ours, print_needed, pycma, run_parts, scipy_de
from matplotlib.figure import Figure
from scipy.optimize import minimize

import evoframe
from evoframe.problems import FunctionProblem
from evoframe.study import benchmark

PICTURE = Path(__file__).parents[2] / "docs" / "pictures" / "targets.png"
PEERS = {"pycma": pycma, "jSO": minion("jSO"), "L-SHADE": minion("LSHADE"), "SciPy": scipy_de}
HEIRS = {name: minion(name) for name in ("jSO", "LSRTDE", "ARRDE")}
GROUPS = {
    "separable": range(1, 6),
    "moderate": range(6, 10),
    "ill-conditioned": range(10, 15),
    "many optima, with a trend": range(15, 20),
    "many optima, without": range(20, 25),
}
CEC_OPTIMA = (300, 400, 600, 800, 900, 1800, 2000, 2200, 2300, 2400, 2600, 2700)


def budget(problem):
    return 2000 * problem.genome.size


def bbob(store):
    contestants = {"minimize": ours, **PEERS, "`cma`": "cma", "`lshade`": "lshade"}
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    shares = {}
    for axes, n in zip(figure.subplots(1, 2, sharey=True), (5, 20), strict=True):
        suite = [f"bbob:instance=[1,2,3]:dimensions={n}"]
        result = benchmark(
            contestants, suite, max_evaluations=budget, seeds=1, stop_at_optimum=True, store=store
        )
        shares[n] = result.table("targets").to_numpy().reshape(24, 3, -1).mean(axis=1)
        for name, curve in result.targets_reached()[["minimize", *PEERS]].items():
            axes.plot(curve, label=name, linewidth=2.5 if name == "minimize" else 1.2)
        axes.set(xscale="log", xlim=(10, 2000 * n), ylim=(0, 1))
        axes.set(xlabel="Evaluations", title=f"BBOB, {n} variables")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Share of targets reached")
    figure.axes[0].legend(frameon=False)
    figure.savefig(PICTURE, dpi=110)
    both = (shares[5] + shares[20]) / 2
    rows = {"All": both, "5 variables": shares[5], "20 variables": shares[20]}
    rows |= {f"f{f[0]}–{f[-1]}, {name}": both[f[0] - 1 : f[-1]] for name, f in GROUPS.items()}
    print_table(
        ("Functions", *contestants),
        ((name, *(f"{x:.3f}" for x in part.mean(axis=0))) for name, part in rows.items()),
    )
    for n, table in shares.items():
        behind = table[:, 1 : 1 + len(PEERS)].max(axis=1) - table[:, 0]
        print(f"A peer leads by 0.05 or more in {n}-D on", np.flatnonzero(behind >= 0.05) + 1)


@cache
def cec_function(number, n):
    """Kept outside the problem, which the store must be able to copy."""
    return minionpy.CEC2022Functions(number, n)


def cec_problem(number, n):
    problem = FunctionProblem(
        lambda x: np.array(cec_function(number, n)(x.tolist())), [(-100, 100)] * n, vectorized=True
    )
    problem.optimum = CEC_OPTIMA[number - 1]
    return problem


def cec(store):
    contestants = {"minimize": ours, **HEIRS, "pycma": pycma}
    problems = {f"f{f}, {n}-D": cec_problem(f, n) for n in (10, 20) for f in range(1, 13)}
    result = benchmark(
        contestants, problems, max_evaluations=budget, seeds=3, stop_at_optimum=True, store=store
    )
    logs = np.log10(result.runs["error"].clip(lower=1e-8))
    means = logs.groupby([result.runs["problem"], result.runs["contestant"]]).mean().unstack()
    lead = means.sub(means["minimize"], axis=0)
    print_table(
        ("Optimiser", "Mean log₁₀ error", "Share of targets", "We lead on", "It leads on"),
        (
            (
                name,
                f"{means[name].mean():.2f}",
                f"{result.table('targets')[name].mean():.3f}",
                (lead[name] > 0.1).sum(),
                "; ".join(lead.index[lead[name] < -0.1]),
            )
            for name in contestants
        ),
    )


def fitted(contestant, name, seed, each=2000):
    """The peers work in units of the start, and restart where they end while that gains."""
    squares, start, goal = fit(name, seed)
    most = each * len(start)
    options = {"Nelder-Mead": {"xatol": 1e-12, "fatol": 0}, "COBYQA": {"final_tr_radius": 1e-12}}

    def optimize(f):
        if contestant == "minimize":
            return evoframe.minimize(f, x0=start, max_evaluations=most, seed=seed)
        x, settings = start, {"maxfev": most, "maxiter": most, **options[contestant]}
        while True:
            unit, before = np.where(x == 0, start, x), f(x)

            def scaled(z, unit=unit, before=before):
                return np.nan_to_num(f(z * unit) / before, nan=np.inf, posinf=np.inf)

            found = minimize(scaled, x / unit, method=contestant, options=settings)
            if not found.fun < 1 - 1e-6:
                return None
            x = found.x * unit

    return evaluations_needed(optimize, squares, lambda value: value <= goal, most)


def curves(_):
    """COBYQA takes milliseconds for an evaluation, so it runs on a tenth of the budget."""
    contestants, seeds = ("minimize", "Nelder-Mead"), range(100, 103)
    print_needed(CURVES, contestants, seeds, fitted)
    print_needed(CURVES, (*contestants, "COBYQA"), seeds[:1], partial(fitted, each=200))


def overhead(_):
    """Never from the store, so that all meet the same machine."""
    contestants = {"minimize": ours, **PEERS}
    rows = []
    for n in (5, 20):
        suite = [f"bbob:dimensions={n}"]
        runs = benchmark(contestants, suite, max_evaluations=budget, seeds=1).runs
        totals = runs.groupby("contestant", sort=False)[["overhead", "evaluations"]].sum()
        rows.append(1e6 * totals["overhead"] / totals["evaluations"])
    print_table(
        ("Variables", *(f"{name}, µs" for name in contestants), "Ours over pycma's"),
        (
            (name, *(f"{x:.1f}" for x in row), f"{row['minimize'] / row['pycma']:.2f}")
            for name, row in zip((5, 20, "Mean"), (*rows, sum(rows) / 2), strict=True)
        ),
    )


if __name__ == "__main__":
    run_parts(__doc__, bbob, cec, curves, overhead)
