"""How busy eight workers are kept, and what the record and a checkpoint cost as a run grows."""

import gc
import statistics
import sys
import tempfile
import time
import tracemalloc
import zlib
from pathlib import Path

from _common import print_table  # isort: skip

import numpy as np

from evoframe import evolve, minimize
from evoframe.problems import FunctionProblem

BOX, WORKERS, BUDGET = [(-2, 2)] * 4, 8, 240


def busy(run):
    """The share of the workers' time that is spent in calls, as the calls themselves log it."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")

        def simulate(x):
            start = time.time()
            time.sleep(0.1 + 0.9 * zlib.crc32(x.tobytes()) / 2**32)
            with log.open("a") as file:
                print(start, time.time(), file=file)
            return float(np.sum((x - 0.3) ** 2 - np.cos(3 * (x - 0.3))))

        run(simulate)
        start, end = np.loadtxt(log).T
    return f"{(end - start).sum() / (WORKERS * (end.max() - start.min())):.0%}"


def ours(budget, **options):
    return lambda f: minimize(f, BOX, n_jobs=WORKERS, max_evaluations=budget, seed=0, **options)


def tpe(budget):
    import optuna

    def run(f):
        def objective(trial):
            return f(np.array([trial.suggest_float(f"x{i}", *ends) for i, ends in enumerate(BOX)]))

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        optuna.create_study().optimize(objective, n_trials=budget, n_jobs=WORKERS)

    return run


def growth(n_evaluations):
    """Bytes kept for each evaluation of ten variables, and the time of the last generations."""
    toolbox = FunctionProblem(lambda x: x @ x + 1, [(-5, 5)] * 10).toolbox("ga")
    options = {"population_size": 100, "max_evaluations": n_evaluations, "seed": 0}
    options["reevaluate"] = True  # so that a population that has converged still costs
    tracemalloc.start()
    evaluations = evolve(toolbox, **options).evaluations
    gc.collect()
    before = tracemalloc.get_traced_memory()[0]
    del evaluations
    kept = before - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    ends = []
    with tempfile.TemporaryDirectory() as folder:
        saving = {"checkpoint": Path(folder, "run.npz"), "checkpoint_interval": 0}
        evolve(toolbox, callbacks=lambda run: ends.append(time.process_time()), **saving, **options)
    last = statistics.median(np.diff(ends)[-8:])
    return f"{n_evaluations:,}", round(kept / n_evaluations), f"{last * 1000:.1f}"


if __name__ == "__main__":
    if "growth" not in sys.argv:
        runs = {
            "`minimize`": ours,
            "`minimize`, asynchronous": lambda budget: ours(budget, asynchronous=True),
            "Optuna's TPE": tpe,
        }
        rows = ((name, busy(run(BUDGET))) for name, run in runs.items())
        print_table(["Search", "Busy"], rows)
    if "busy" not in sys.argv:
        header = ["Evaluations", "Bytes each", "A generation of 100 with its log and save, ms"]
        print_table(header, map(growth, (1000, 100_000)))
