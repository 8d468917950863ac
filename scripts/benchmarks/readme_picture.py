"""Draw the README's picture. Usage: readme_picture.py PICTURE.png"""

import sys

from matplotlib.figure import Figure
from sklearn.datasets import make_moons

from evoframe import ResponseSurfaceClassifier, plot

X, y = make_moons(400, noise=0.2, random_state=0)
model = ResponseSurfaceClassifier(random_state=0).fit(X, y)
figure = Figure(figsize=(10, 3.6), layout="constrained")
left, right = figure.subplots(1, 2)
plot.decision_surface(model, X, y, ax=left)
plot.front(model, ax=right)
figure.suptitle(model.equation(precision=2), fontsize=11)
figure.savefig(sys.argv[1], dpi=100)
