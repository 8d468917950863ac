"""Run the toolboxes of DEAP's own examples under DEAP's stock loops and under `evolve`.

It downloads DEAP's source package with pip, unless it is given the package's `examples` folder.
The exit status is 1 if a stock loop runs a toolbox that `evolve` cannot.
"""

import argparse
import inspect
import io
import multiprocessing
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, redirect_stdout, suppress
from importlib import import_module, metadata
from multiprocessing.pool import Pool
from pathlib import Path
from types import SimpleNamespace

from _common import print_table

# isort: split
import moocore
import numpy as np
import pymoo.problems
from deap import algorithms, base, tools
from scipy.stats import mannwhitneyu

from evoframe import evolve
from evoframe.problems import sphere

RATES = {"cxpb": 0.5, "mutpb": 0.2}
PARETO = (tools.selNSGA2, tools.selNSGA3)


class Ready(Exception):
    """An example has finished its toolbox, and is about to run it."""


class Watched(base.Toolbox):
    """Stops an example where its loop begins, since many fill their toolbox within `main`."""

    made: list = []  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.made.append(self)

    def __getattribute__(self, name):
        if name in ("select", "generate", "update") and name in vars(self):
            self.made.append(self)
            raise Ready
        return super().__getattribute__(name)

    def unregister(self, alias):
        """One example drops its `population` once it has made its islands."""


def stand_in_for_imports():
    """Three examples import something that is gone or optional, and has a present-day equal."""

    def get_problem(name, **sizes):
        problem = pymoo.problems.get_problem(name, **sizes)
        return SimpleNamespace(evaluate=lambda x, **_: tuple(problem.evaluate(np.array(x))))

    factory = SimpleNamespace(get_problem=get_problem)
    sys.modules["pymop"] = sys.modules["pymop.factory"] = SimpleNamespace(factory=factory)
    sys.modules["scoop"] = SimpleNamespace(futures=SimpleNamespace(map=map))
    tools.indicator.hv = SimpleNamespace(hypervolume=lambda x, ref: moocore.hypervolume(x, ref))


def toolbox_of(path):
    os.chdir(path.parent)
    sys.path.insert(0, str(path.parent))
    stand_in_for_imports()
    plain, base.Toolbox = base.Toolbox, Watched
    with suppress(Ready), redirect_stdout(io.StringIO()):
        main = getattr(import_module(path.stem), "main", lambda: None)
        needed = [p for p in inspect.signature(main).parameters.values() if p.default is p.empty]
        with suppress(TypeError, AttributeError):  # of a `main` that wanted real arguments
            main(*[1] * len(needed))
    toolbox = Watched.made[-1]
    toolbox.__class__ = plain
    return toolbox


def in_deap(toolbox, size, generations, seed):
    random.seed(seed)
    np.random.seed(seed)
    best = tools.HallOfFame(1, similar=np.array_equal if generates(toolbox) else lambda a, b: False)
    options = {"ngen": generations, "halloffame": best, "verbose": False}
    if generates(toolbox):  # `evolve` doesn't count the first population as a generation
        last, _ = algorithms.eaGenerateUpdate(toolbox, **options | {"ngen": generations + 1})
    elif toolbox.select.func in PARETO:
        first = toolbox.population(n=size)
        last, _ = algorithms.eaMuPlusLambda(first, toolbox, size, size, **RATES, **options)
    else:
        last, _ = algorithms.eaSimple(toolbox.population(n=size), toolbox, **RATES, **options)
    return last if len(last[0].fitness.weights) > 1 else [best[0]]


def in_evoframe(toolbox, size, generations, seed):
    options = {} if generates(toolbox) else {"population_size": size, **RATES}
    result = evolve(toolbox, generations=generations, seed=seed, **options)
    return result.population if result.best is None else [result.best]


def generates(toolbox):
    return hasattr(toolbox, "generate")


def run(path, loop, *settings):
    """Return the answer's fitness values, their weights, and the seconds; or else an error."""
    warnings.simplefilter("ignore")
    with ExitStack() as pools:  # an example that is stopped early cannot close its own
        multiprocessing.Pool = lambda **_: pools.enter_context(Pool(1))
        try:
            toolbox = toolbox_of(path)
            started = time.process_time()
            answer = loop(toolbox, *settings)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        seconds = time.process_time() - started
    values = np.array([one.fitness.values for one in answer], dtype=float)
    return values, answer[0].fitness.weights, seconds, generates(toolbox)


def apart(*arguments):
    """Examples share names, and keep state in their modules, so each run gets a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(run, *arguments).result()


def qualities(runs):
    """The best fitness, or each front's hypervolume in the box that all the fronts span."""
    if len(weights := runs[0][1]) == 1:
        return [values[0, 0] for values, *_ in runs], "max" if weights[0] > 0 else "min"
    fronts = [moocore.filter_dominated(values * -np.sign(weights)) for values, *_ in runs]
    low, span = np.vstack(fronts).min(axis=0), np.ptp(np.vstack(fronts), axis=0)
    scaled = [(front - low) / np.where(span, span, 1) / 1.1 for front in fronts]
    return [moocore.hypervolume(one, ref=np.ones(len(weights))) for one in scaled], "hypervolume"


def compare(path, name, options, refused, lost):
    runs = {in_deap: [], in_evoframe: []}
    for seed in range(options.seeds):
        for loop, done in runs.items():
            done.append(apart(path, loop, options.population, options.generations, seed))
        theirs, ours = (done[-1] for done in runs.values())
        if isinstance(theirs, str) or isinstance(ours, str):
            said = ours if isinstance(ours, str) else "It runs."
            (refused if isinstance(theirs, str) else lost).append((name, said))
            return None
    values, measure = qualities([*runs[in_deap], *runs[in_evoframe]])
    theirs, ours = np.split(np.array(values), 2)
    before, after = (sum(one[2] for one in done) for done in runs.values())
    kind = "generate/update" if runs[in_deap][0][3] else "classic"
    figures = [f"{np.median(theirs):.3g}", f"{np.median(ours):.3g}"]
    p = np.nan_to_num(mannwhitneyu(theirs, ours).pvalue, nan=1)
    return name, kind, measure, *figures, f"{p:.2f}", f"{after / before:.2f}"


def download(folder):
    package = f"deap=={metadata.version('deap')}"
    pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", "deap"]
    subprocess.run([*pip, "--dest", folder, package], check=True)
    with tarfile.open(next(Path(folder).glob("deap-*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    return next(Path(folder).glob("deap-*/examples"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=Path, help="the folder, if you have it")
    parser.add_argument("--only", default="**/*.py", help="a pattern, such as gp/symbreg.py")
    for name, default in (("population", 40), ("generations", 15), ("seeds", 5)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options, refused, lost = parser.parse_args(), [], []
    evolve(sphere().toolbox(), generations=1)  # so that no run pays for imports
    with tempfile.TemporaryDirectory() as folder:
        examples = (options.examples or download(folder)).resolve()
        paths = [p for p in sorted(examples.glob(options.only)) if b"Toolbox()" in p.read_bytes()]
        rows = (compare(p, p.relative_to(examples), options, refused, lost) for p in paths)
        header = ["Example", "Kind", "Measure", "DEAP", "evolve", "p", "Time, evolve ÷ DEAP"]
        print_table(header, filter(None, rows))
    print_table(["No stock loop runs", "`evolve` says"], refused)
    if lost:
        print_table(["Only a stock loop runs", "`evolve` says"], lost)
    return bool(lost)


if __name__ == "__main__":
    sys.exit(main())
