"""`minimize` at its defaults when evaluations are few, beside COBYQA, pycma and Optuna.

With --store, the peers' runs are kept in a folder. Optuna's GP sampler runs if torch is installed.
"""

import functools
import heapq
import time
from importlib.util import find_spec

from _common import print_table

# isort: split
import cma
import ioh
import joblib
import moocore
import numpy as np
import optuna
import scipy.optimize
from _optimizers import run_parts
from sklearn import datasets, neighbors, svm, tree
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

import evoframe
from evoframe.space import Choice, Integer, Real

optuna.logging.set_verbosity(optuna.logging.ERROR)
SAMPLERS = {
    "TPE": optuna.samplers.TPESampler,
    "GP": optuna.samplers.GPSampler,
    "random": optuna.samplers.RandomSampler,
}
FUNCTIONS, WORKERS = range(1, 25), 8


def kept(run, who, store):
    """A peer is run once for each store, and `minimize` every time."""
    return run if who.startswith("minimize") else joblib.Memory(store, verbose=0).cache(run)


def gap_of(function, size, instance):
    problem = ioh.get_problem(function, instance, size)
    return lambda x: problem(x) - problem.optimum.y


def random_gap(function, size, instance):
    f, rng = gap_of(function, size, instance), np.random.default_rng(0)
    return np.median([min(map(f, rng.uniform(-5, 5, (20 * size, size)))) for _ in range(31)])


def digits(gap, case, store):
    """The digits gained on the median of random search."""
    return np.clip(np.log10(kept(random_gap, "", store)(*case) / max(gap, 1e-99)), -1, 3)


def one_at_a_time(who, function, size, instance):
    """Return the least gap, and the CPU time of an evaluation."""
    gap, seen, budget, box = gap_of(function, size, instance), [], 20 * size, [(-5, 5)] * size
    rng, began = np.random.default_rng(function), time.process_time()

    def f(x):
        seen.append(gap(x))
        return seen[-1]

    if who == "minimize":
        evoframe.minimize(f, box, max_evaluations=budget, seed=function)
    while len(seen) < budget:
        start = rng.uniform(-5, 5, size) if seen or "random" in who else np.zeros(size)
        options = {"maxfev": budget - len(seen), "initial_tr_radius": 2.0}
        scipy.optimize.minimize(f, start, method="COBYQA", bounds=box, options=options)
    return min(seen[:budget]), (time.process_time() - began) / budget


def bbob(store):
    """BBOB with 20 evaluations for each variable."""

    def row(who, size):
        run, cases = kept(one_at_a_time, who, store), [(k, size, 1) for k in FUNCTIONS]
        gaps, seconds = np.transpose([run(who, *case) for case in cases])
        gained = [digits(gap, case, store) for gap, case in zip(gaps, cases, strict=True)]
        each = " ".join(f"{one:.2f}" for one in gained)
        return who, size, f"{np.mean(gained):.2f}", f"{1000 * seconds.mean():.1f}", each

    contestants = ("minimize", "COBYQA from the centre", "COBYQA from a random point")
    print_table(
        ["Optimiser", "Variables", "Digits", "ms", "By function"],
        (row(who, size) for who in contestants for size in (5, 10)),
    )


def eight_workers(who, function, size):
    """Return each result's time and gap. Calls take 0.1 to 1 s on a simulated clock, to which the
    optimiser's own CPU time is added."""
    f, budget = gap_of(function, size, 1), 20 * size
    durations = np.random.default_rng(function).uniform(0.1, 1, budget).tolist()
    if who == "minimize":
        study = evoframe.Optimizer([(-5, 5)] * size, max_evaluations=budget, seed=function)
    else:
        study = optuna.create_study(sampler=SAMPLERS[who](seed=function))
    clock, running, results = 0.0, [], []
    while len(results) < budget:
        began = time.process_time()
        if durations and len(running) < WORKERS:
            trial = study.ask()
            if who == "minimize":
                number, x = trial.id, trial.x
            else:
                number, x = trial.number, [trial.suggest_float(f"{i}", -5, 5) for i in range(size)]
            clock += time.process_time() - began
            heapq.heappush(running, (clock + durations.pop(), number, f(x)))
        else:
            results.append(heapq.heappop(running))
            study.tell(*results[-1][1:])
            clock = max(clock, results[-1][0]) + time.process_time() - began
    return np.array(results)[:, [0, 2]]


def pending(store):
    """The same with eight points always pending, and who leads when the peer has finished."""

    def row(who, size, functions):
        run = kept(eight_workers, who, store)
        pairs = [(own_run(k, size), run(who, k, size)) for k in functions]
        gained = [
            [digits(results[:, 1].min(), (k, size, 1), store) for results in pair]
            for k, pair in zip(functions, pairs, strict=True)
        ]
        leads = sum(
            own[own[:, 0] <= peer[-1, 0], 1].min() < peer[:, 1].min() for own, peer in pairs
        )
        means = (f"{mean:.2f}" for mean in np.mean(gained, axis=0))
        return who, size, *means, f"{leads} of {len(functions)}"

    own_run = functools.cache(functools.partial(eight_workers, "minimize"))
    settings = [("TPE", 5, FUNCTIONS), ("GP", 5, FUNCTIONS[1::3])]
    print_table(
        ["Sampler", "Variables", "Our digits", "Its digits", "We lead when it finishes"],
        (row(*setting) for setting in settings if setting[0] != "GP" or find_spec("torch")),
    )


def noisy_run(who, size, relative, budget, seed):
    """Return the true error of the answer on an ellipsoid."""
    rng = np.random.default_rng(seed)
    centre, weights = rng.uniform(-3, 3, size), np.linspace(1, 10, size)

    def error(x):
        return weights @ (x - centre) ** 2

    def measured(x):
        return error(x) + rng.normal() * (1e-3 * (error(x) + 1) if relative else 1)

    if who == "pycma's mean":
        options = {"bounds": [-5, 5], "seed": seed + 1, "verbose": -9}
        search = cma.CMAEvolutionStrategy(np.zeros(size), 2, options)
        for _ in range(budget // search.popsize):
            points = search.ask()
            search.tell(points, [measured(x) for x in points])
        return error(search.result.xfavorite)
    options = {"noisy": who == "minimize, noisy=True", "max_evaluations": budget, "seed": seed}
    return error(evoframe.minimize(measured, [(-5, 5)] * size, **options).x)


def noise(store):
    """The median true error of seven seeds."""

    def row(who):
        run, settings = kept(noisy_run, who, store), [(4, 0, 150), (6, 1, 400), (10, 0, 2000)]
        errors = [[run(who, *setting, seed) for seed in range(7)] for setting in settings]
        return who, *(f"{error:.2g}" for error in np.median(errors, axis=1))

    print_table(
        ["Optimiser", "4 variables, 150", "6 variables, 400", "10 variables, 2,000"],
        map(row, ["minimize, noisy=True", "minimize", "pycma's mean"]),
    )


def suggested(trial, entry, name=""):
    """Draw a point of one of our spaces from an Optuna trial."""
    if isinstance(entry, dict):
        return {key: suggested(trial, value, f"{name}.{key}") for key, value in entry.items()}
    if isinstance(entry, Choice):
        place = trial.suggest_categorical(name, range(len(entry.values)))
        return suggested(trial, entry.values[place], f"{name}[{place}]")
    if isinstance(entry, Integer):
        return trial.suggest_int(name, entry.low, entry.high, log=entry.log)
    if isinstance(entry, Real):
        return trial.suggest_float(name, entry.low, entry.high, log=entry.log, step=entry.step)
    return entry


# Young's and shear modulus, allowed stress, and the prices of weld and bar.
MATERIALS = {
    "steel": (30e6, 12e6, 30e3, 0.1047, 0.0481),
    "cast iron": (14e6, 6e6, 8e3, 0.0489, 0.0224),
    "aluminium": (10e6, 4e6, 5e3, 0.5235, 0.2405),
    "brass": (16e6, 6e6, 8e3, 0.5584, 0.2566),
}
BEAM = {
    "weld": Real(0.125, 5, step=0.0625),
    "length": Real(0.1, 10),
    "height": Real(0.1, 10),
    "width": Real(0.125, 5, step=0.0625),
    "material": Choice(list(MATERIALS)),
}


def welded_beam(x):
    """Deb's cost and deflection, under limits on shear, stress, the weld's size and buckling."""
    weld, length, height, width = (x[name] for name in ("weld", "length", "height", "width"))
    young, shear, allowed, weld_price, bar_price = MATERIALS[x["material"]]
    radius, direct = np.hypot(length, weld + height) / 2, 6000 / (2**0.5 * weld * length)
    inertia = 2**0.5 * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
    twist = 6000 * (14 + length / 2) * radius / inertia
    stress = np.sqrt(direct**2 + twist**2 + direct * twist * length / radius)
    buckling = 4.013 * np.sqrt(young * shear) * height * width**3 / 6 / 196
    buckling *= 1 - height / 28 * np.sqrt(young / shear / 4)
    cost = (1 + weld_price) * weld**2 * length + bar_price * height * width * (14 + length)
    deflection = 4 * 6000 * 14**3 / (young * height**3 * width)
    bending = 504_000 / (height**2 * width)
    limits = [stress - 0.453 * allowed, bending - allowed, weld - width, 6000 - buckling]
    return [cost, deflection], limits


CATALYSTS = {"A": (1.0, 1.0, 1.0), "B": (3.0, 5.0, 1.5), "C": (0.6, 0.2, 2.5)}
REACTOR = {
    "kelvin": Real(300, 420),
    "minutes": Real(1, 100, log=True),
    "feed": Real(0.2, 3),
    "tanks": Integer(1, 6),
    "catalyst": Choice(list(CATALYSTS)),
}


def reactor(x):
    """Tanks in series turn A into B, which decays: lost yield and cost, under heat and waste."""
    forward, decay, price = CATALYSTS[x["catalyst"]]
    warmth, stay = 1 / 350 - 1 / x["kelvin"], x["minutes"] / x["tanks"]
    first, second = 0.1 * forward * np.exp(5000 * warmth), 0.01 * decay * np.exp(8000 * warmth)
    a, b = 1.0, 0.0
    for _ in range(x["tanks"]):
        a /= 1 + first * stay
        b = (b + first * stay * a) / (1 + second * stay)
    cost = (price * x["minutes"] ** 0.6 + x["tanks"] + (x["kelvin"] - 300) / 20) / x["feed"]
    return [1 - b, cost], [x["feed"] * first / (1 + first * stay) - 0.2, x["feed"] * a - 0.25]


FRONTS = {"Welded beam": (welded_beam, BEAM, [40, 0.015]), "Reactor": (reactor, REACTOR, [0.6, 20])}


def hypervolume(who, name, seed):
    """The share of the box below the reference point that 200 evaluations' feasible points take."""
    (simulate, space, reference), seen = FRONTS[name], []

    def f(x):
        seen.append(simulate(x))
        return seen[-1]

    def objective(trial):
        values, limits = f(suggested(trial, space))
        for place, limit in enumerate(limits):
            trial.set_constraint(str(place), limit)
        return values

    if who == "TPE":
        study = optuna.create_study(directions=["minimize"] * 2, sampler=SAMPLERS[who](seed=seed))
        study.optimize(objective, n_trials=200)
    else:
        count = len(simulate(suggested(optuna.create_study().ask(), space))[1])
        options = {"max_evaluations": 200, "seed": seed, "strategy": who.partition(", ")[2] or None}
        evoframe.minimize(f, space, n_objectives=2, n_constraints=count, **options)
    feasible = [values for values, limits in seen if max(limits) <= 0]
    return moocore.hypervolume([*feasible, reference], ref=reference) / np.prod(reference)


def front(store):
    """The median hypervolume of five seeds."""

    def row(who):
        run = kept(hypervolume, who, store)
        return who, *(f"{np.median([run(who, k, seed) for seed in range(5)]):.3f}" for k in FRONTS)

    print_table(["Optimiser", *FRONTS], map(row, ["minimize", "minimize, nsga2", "TPE"]))


TABLES = ("breast_cancer", "digits", "diabetes")
KINDS = {
    "svm": (svm.SVC, svm.SVR),
    "neighbours": (neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor),
    "tree": (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor),
}
MODELS = {
    "model": Choice(
        [
            {"kind": "svm", "C": Real(1e-3, 1e3, log=True), "gamma": Real(1e-5, 10, log=True)},
            {
                "kind": "neighbours",
                "n_neighbors": Integer(1, 60, log=True),
                "weights": Choice(["uniform", "distance"]),
                "p": Choice([1, 2]),
            },
            {
                "kind": "tree",
                "max_depth": Integer(1, 16),
                "min_samples_leaf": Integer(1, 40, log=True),
                "max_features": Real(0.1, 1),
                "random_state": 0,
            },
        ]
    )
}


def tuned(who, table, seed):
    """The least error of 50 trials, over three folds of 450 rows: a share, or a relative MSE."""
    X, y = (part[:450] for part in getattr(datasets, f"load_{table}")(return_X_y=True))
    quantity, seen = table == "diabetes", []
    y = (y - y.mean()) / y.std() if quantity else y
    folds = [
        (StandardScaler().fit(X[train]).transform(X), train, test)
        for train, test in KFold(3, shuffle=True, random_state=seed).split(X)
    ]

    def error(x):
        settings = dict(x["model"])
        model = KINDS[settings.pop("kind")][quantity](**settings)
        misses = np.hstack([model.fit(Z[a], y[a]).predict(Z[b]) - y[b] for Z, a, b in folds])
        seen.append(np.mean(misses**2 if quantity else misses != 0))
        return seen[-1]

    if who == "minimize":
        evoframe.minimize(error, MODELS, max_evaluations=50, seed=seed)
    else:
        study = optuna.create_study(sampler=SAMPLERS[who](seed=seed))
        study.optimize(lambda trial: error(suggested(trial, MODELS)), n_trials=50)
    return min(seen)


def tuning(store):
    """The mean of ten seeds."""

    def row(who):
        run = kept(tuned, who, store)
        return who, *(f"{np.mean([run(who, k, seed) for seed in range(10)]):.4f}" for k in TABLES)

    print_table(["Optimiser", *TABLES], map(row, ["minimize", "TPE", "random"]))


if __name__ == "__main__":
    run_parts(__doc__, bbob, pending, noise, front, tuning)
