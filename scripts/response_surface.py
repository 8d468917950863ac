"""Evolve a response surface as the paper does, and test it on held-out rows.

python scripts/response_surface.py wine
"""

import argparse

import numpy as np
from sklearn.model_selection import train_test_split

from evoframe import Progress, evolve, load_dataset, operators
from evoframe.estimators import TableEncoder
from evoframe.problems import ResponseSurfaceProblem

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("dataset", nargs="?", default="wdbc", help="a named set (default: wdbc)")
parser.add_argument("--degree", type=int, default=2)
parser.add_argument("--generations", type=int, default=500)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

try:
    X, y = load_dataset(args.dataset)
    task = "regression" if y.dtype.kind == "f" else "classification"
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, stratify=y if task == "classification" else None, random_state=args.seed
    )
    encoder = TableEncoder("standard").fit(X_train)
    problem = ResponseSurfaceProblem(
        encoder.transform(X_train), y_train, degree=args.degree, beta=0.5, task=task
    )
except (ValueError, OSError, MemoryError) as error:
    raise SystemExit(error) from None

# This spells out the default, problem.toolbox(). Register any part again to change the method.
toolbox = problem.toolbox(strategy="ga")
toolbox.register("vary", operators.copy_cross_mutate, crossed=0.6, mutated=0.2)
toolbox.register("select", operators.tournament, tournsize=2)
toolbox.register("mate", operators.weighted_blx, alpha=0.5)
toolbox.register("mutate", operators.non_uniform, b=5)

result = evolve(
    toolbox,
    population_size=500,
    generations=args.generations,
    seed=args.seed,
    callbacks=[Progress()],
)

surface = problem.decode(result.best)
print(f"{surface.n_terms} terms, in standardised inputs:")
print(surface.equation(encoder.get_feature_names_out()))
for name, rows, truth in (("Training", X_train, y_train), ("Held-out", X_test, y_test)):
    predicted = surface.predict(encoder.transform(rows))
    if task == "classification":
        print(f"{name} error: {np.mean(predicted != truth):.3f}")
    else:
        print(f"{name} root mean squared error: {np.mean((predicted - truth) ** 2) ** 0.5:.4g}")
