"""Ready-made models: those that ``evoframe compare`` knows by name, and the papers' baselines."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import dummy, ensemble, neighbors
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from evoframe import estimators
from evoframe._support.messages import suggest
from evoframe._support.registry import parse_spec
from evoframe.core.slots import PARTS, STEPS
from evoframe.estimators import EvolutionaryELMClassifier, ResponseSurfaceClassifier, TableEncoder
from evoframe.operators.strategies.registry import STRATEGIES
from evoframe.problems import ELMProblem


class PlainELM(ClassifierMixin, BaseEstimator):
    """An unevolved ELM: one random hidden layer, and its Moore–Penrose read-out."""

    def __init__(self, n_hidden: int = 20, random_state: int | None = None) -> None:
        self.n_hidden = n_hidden
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        self.encoder_ = TableEncoder("range").fit(X)
        problem = ELMProblem(self.encoder_.transform(X), y, n_hidden=self.n_hidden)
        genes = np.random.default_rng(self.random_state).uniform(-1, 1, problem.genome.size)
        self.network_ = problem.decode(genes)
        self.classes_, self.n_hidden_ = self.network_.classes, self.n_hidden
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.network_.predict(self.encoder_.transform(X))


def encoded(model: Any, scale: str = "standard") -> Pipeline:
    return make_pipeline(TableEncoder(scale), model)


def paper_models(paper: str) -> dict[str, Any]:
    """Our matches to the algorithms in a paper's tables."""
    kind = ResponseSurfaceClassifier if paper == "surface" else EvolutionaryELMClassifier
    tree = partial(DecisionTreeClassifier, min_samples_leaf=2)
    prunings = {"ccp_alpha": [0.0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05]}
    # scikit-learn 1.8 moved the choice of penalty to l1_ratio.
    old = LogisticRegression().get_params().get("penalty") == "l2"
    l1 = {"penalty": "l1"} if old else {"l1_ratio": 1}
    lasso = OneVsRestClassifier(LogisticRegression(solver="liblinear", tol=1e-3, **l1))
    return {
        "paper method": kind("paper"),
        "default": kind(),
        "plain ELM": PlainELM(),
        "RBF SVM": encoded(SVC()),
        "linear SVM": encoded(SVC(kernel="linear")),
        "entropy tree": _tuned(tree(criterion="entropy"), prunings),
        "Gini tree": _tuned(tree(criterion="gini"), prunings),
        "logistic": encoded(LogisticRegression(C=1e4, max_iter=2000)),
        "L1 logistic": _tuned(lasso, {"estimator__C": [0.03, 0.1, 0.3, 1.0, 3.0, 10.0]}),
        "MLP": encoded(MLPClassifier(max_iter=500)),
    }


def _tuned(model: Any, grid: Mapping[str, list[float]]) -> Pipeline:
    """Tuning sees the training rows only. They are shuffled, as many files are sorted."""
    return encoded(GridSearchCV(model, grid, cv=StratifiedKFold(5, shuffle=True, random_state=0)))


def catalogue() -> dict[str, tuple[Any, Any]]:
    """Each name's classifier and regressor."""
    classifier, regressor = ResponseSurfaceClassifier, estimators.ResponseSurfaceRegressor
    return {
        "surface": (classifier(), regressor()),
        "surface-paper": (classifier("paper"), regressor("paper")),
        "elm": (EvolutionaryELMClassifier(), None),
        "elm-paper": (EvolutionaryELMClassifier("paper"), None),
        "elm-plain": (PlainELM(), None),
        "baseline": (dummy.DummyClassifier(), dummy.DummyRegressor()),
        "logistic": (LogisticRegression(max_iter=1000), None),
        "linear": (LogisticRegression(max_iter=1000), Ridge()),
        "svm": (SVC(), SVR()),
        "tree": (DecisionTreeClassifier(), DecisionTreeRegressor()),
        "forest": (ensemble.RandomForestClassifier(), ensemble.RandomForestRegressor()),
        "boosting": (HistGradientBoostingClassifier(), HistGradientBoostingRegressor()),
        "knn": (neighbors.KNeighborsClassifier(), neighbors.KNeighborsRegressor()),
        "mlp": (MLPClassifier(max_iter=500), MLPRegressor(max_iter=500)),
    }


def named_models(specs: Sequence[str], strategy: str | None, classifies: bool) -> dict[str, Any]:
    """Build models from specs. `strategy` goes to those that take one and name none."""
    parsed = {spec: parse_spec(spec, "svm:C=10:gamma=0.1") for spec in specs}
    models = {spec: named_model(*one, classifies=classifies) for spec, one in parsed.items()}
    if strategy is not None:
        STRATEGIES[strategy]  # refuses an unknown name before any fit
        evolved = [model for model in models.values() if "strategy" in model.get_params(deep=False)]
        if not evolved:
            raise ValueError("--strategy is for the surface and elm models, and there is none.")
        for model in evolved:
            model.set_params(strategy=model.strategy or strategy)
    return models


def named_model(name: str, settings: Mapping[str, Any], *, classifies: bool) -> Any:
    """Build a model that takes a table as it is. Settings that name no parameter are parts."""
    if name not in catalogue():
        raise ValueError(f"There is no model {name!r}. {suggest(name, catalogue())}")
    if (model := catalogue()[name][not classifies]) is None:
        raise ValueError(
            f"{name!r} only classifies, and the target is a quantity. Choose another model, or "
            "pass --task classification."
        )
    known = model.get_params()
    parts = {key: value for key, value in settings.items() if key not in known}
    for key in parts:
        if "parts" not in known or key.partition(".")[0] not in (*PARTS, *STEPS):
            raise ValueError(f"{name!r} has no parameter {key!r}. {suggest(key, known)}")
    model.set_params(**{key: value for key, value in settings.items() if key in known})
    if parts:
        model.set_params(parts=parts)
    if type(model).__module__.startswith("evoframe."):
        return model
    if isinstance(model, SVR | MLPRegressor):  # their defaults suit a target of unit size
        model = TransformedTargetRegressor(model, transformer=StandardScaler())
    return encoded(model)
