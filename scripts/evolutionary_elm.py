"""Evolve an extreme learning machine as the paper does, and test it on held-out rows.

python scripts/evolutionary_elm.py pima
"""

import argparse

import numpy as np
from sklearn.model_selection import train_test_split

from evoframe import Progress, evolve, load_dataset, metrics, operators
from evoframe.estimators import TableEncoder
from evoframe.problems import ELMProblem

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("dataset", nargs="?", default="digits", help="a named set (default: digits)")
parser.add_argument("--hidden", type=int, default=20)
parser.add_argument("--generations", type=int, default=50)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

try:
    X, y = load_dataset(args.dataset)
    if y.dtype.kind == "f":
        raise ValueError(f"The target of {args.dataset} is a quantity. Choose a set with classes.")
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=args.seed)
    encoder = TableEncoder("range").fit(X_train)
    problem = ELMProblem(encoder.transform(X_train), y_train, n_hidden=args.hidden)
except (ValueError, OSError) as error:
    raise SystemExit(error) from None

# This spells out the default, problem.toolbox(). Register any part again to change the method.
toolbox = problem.toolbox(strategy="de")
toolbox.register("donor", operators.rand_1, f=1.0)
toolbox.register("recombine", operators.binomial, cr=0.8)
toolbox.register("accept", operators.accept_cs2)

result = evolve(
    toolbox,
    population_size=50,
    generations=args.generations,
    seed=args.seed,
    callbacks=[Progress()],
)

predicted = problem.decode(result.best).predict(encoder.transform(X_test))
print("At first:  C = {C:.3f}  S² = {S2:.4f}".format(**result.logbook[0]))
print("Training:  C = {:.3f}  S² = {:.4f}".format(*result.best.fitness.values))
print(
    f"Held out:  C = {np.mean(predicted == y_test):.3f}"
    f"  S² = {metrics.sensitivity_dispersion(y_test, predicted):.4f}"
    f"  worst class rate = {metrics.minimum_sensitivity(y_test, predicted):.3f}"
)
for label, rate in zip(np.unique(y_test), metrics.sensitivities(y_test, predicted), strict=True):
    print(f"  {rate:6.1%} of {label}")
