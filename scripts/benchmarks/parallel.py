"""Two cores against one, with the workers' start: a study, and a run whose calls take 10 ms."""

import time

from _common import print_table, timed
from sklearn.ensemble import RandomForestClassifier

from evoframe import EvolutionaryELMClassifier, ResponseSurfaceClassifier, evolve
from evoframe.problems import FunctionProblem
from evoframe.study import compare


def costly_sphere(x):
    """Spins on this thread's CPU clock, so that sharing a core cannot look like a gain."""
    end = time.thread_time() + 0.010
    while time.thread_time() < end:
        pass
    return sum(gene * gene for gene in x)


def run(n_jobs):
    toolbox = FunctionProblem(costly_sphere, [(-5, 5)] * 10).toolbox(strategy="de")
    return evolve(toolbox, population_size=48, generations=49, seed=0, n_jobs=n_jobs).logbook


def study(n_jobs):
    models = [ResponseSurfaceClassifier(), EvolutionaryELMClassifier(), RandomForestClassifier()]
    cells = compare(models, ["iris", "wine", "wdbc"], repeats=10, n_jobs=n_jobs).cells
    return cells["error"].tolist()


def row(name, work):
    one, expected = timed(work, 1)
    two, found = timed(work, 2)
    if found != expected:
        raise SystemExit(f"The {name} gave another result on two workers.")
    return name, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}×"


if __name__ == "__main__":
    works = {"run of 2,400 calls": run, "study of 90 cells": study}
    header = ["Work", "One core", "Two", "Gain"]
    print_table(header, (row(name, work) for name, work in works.items()))
