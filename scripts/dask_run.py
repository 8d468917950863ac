"""Run a study, and an evolution with a costly fitness, on a Dask cluster.

python scripts/dask_run.py                  # starts two workers on this machine
python scripts/dask_run.py tcp://HOST:8786  # joins your scheduler
"""

import sys

import numpy as np
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from evoframe import ResponseSurfaceClassifier, evolve, load_dataset
from evoframe.estimators import TableEncoder
from evoframe.problems import FunctionProblem
from evoframe.study import compare


def svm(C=1.0, gamma="scale"):
    return make_pipeline(TableEncoder(), SVC(C=C, gamma=gamma))


def run_study():
    models = {"surface": ResponseSurfaceClassifier(), "svm": svm()}
    study = compare(models, ["iris", "wdbc"], folds=3, n_jobs=-1, progress=True)
    print(study.table("error").round(3))


def tune_svm():
    X, y = load_dataset("wine")

    def error(exponents):  # goes to each worker once, with X and y
        return 1 - cross_val_score(svm(*10.0 ** np.asarray(exponents)), X, y, cv=3).mean()

    toolbox = FunctionProblem(error, [(-2, 3), (-4, 1)]).toolbox(strategy="de")
    result = evolve(toolbox, population_size=8, generations=4, seed=0, n_jobs=-1)
    C, gamma = 10.0 ** np.asarray(result.best)
    print(f"C = {C:.3g}, gamma = {gamma:.3g}: error {result.best.fitness.values[0]:.3f} in tuning")


if __name__ == "__main__":  # workers import this file, and must not start clusters of their own
    if len(sys.argv) > 1:
        cluster = sys.argv[1]
    else:
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with Client(cluster), parallel_config(backend="dask"):
        run_study()
        tune_svm()
