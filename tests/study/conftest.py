import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier


@pytest.fixture
def data():
    return make_classification(93, 5, n_informative=3, n_classes=3, flip_y=0.2, random_state=0)


@pytest.fixture
def undrawn(monkeypatch):
    """Plots are made but not rendered, which takes most of a report's time. Lists those saved."""
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    return figures


@pytest.fixture
def models():
    return {"bayes": GaussianNB(), "tree": DecisionTreeClassifier(max_features=1)}
