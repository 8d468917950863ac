"""The two papers' experiments: their published figures, protocols and baselines."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from evoframe._support.messages import suggest
from evoframe.estimators import EvolutionaryELMClassifier, ResponseSurfaceClassifier
from evoframe.study.baselines import PlainELM, encoded, pruned_tree, sparse_logistic


class Entry(NamedTuple):
    """An algorithm's name in the paper and ours for its match; either may be missing."""

    published: str
    ours: str
    model: Any
    remark: str


@dataclass(frozen=True)
class Paper:
    name: str
    title: str
    citation: str
    caveat: str
    measure: str
    protocol: dict[str, Any]
    quick_protocol: dict[str, Any]
    quick_datasets: tuple[str, ...]
    entries: tuple[Entry, ...]

    @property
    def published(self) -> pd.DataFrame:
        """The paper's figures, indexed by data set and algorithm."""
        with files("evoframe.study").joinpath("published.tsv").open(encoding="utf-8") as file:
            figures = pd.read_csv(file, sep="\t", index_col=["dataset", "algorithm"])
        return figures[figures.pop("paper") == self.name].dropna(axis=1, how="all")


def paper(name: str) -> Paper:
    papers = {"surface": _surface, "elm": _elm}
    if name not in papers:
        raise ValueError(f"There is no paper {name!r} to reproduce. {suggest(name, papers)}")
    return papers[name]()


def _surface() -> Paper:
    return Paper(
        name="surface",
        title="Evolutionary response surfaces, reproduced",
        citation="del Castillo-Gomariz and García-Pedrajas, Classification by means of "
        "evolutionary response surfaces (ESANN 2006)",
        caveat="The paper does not give its splits, its scaling and encoding of the inputs, or "
        "its baselines' settings. Its figures come from other splits than ours, so a gap of a "
        "few hundredths on one small set means little.",
        measure="error",
        protocol={"repeats": 10, "test_size": 0.25},
        quick_protocol={"repeats": 2, "test_size": 0.25},
        quick_datasets=("heart", "liver", "pima"),
        entries=(
            Entry(
                "Response surface",
                "paper method",
                ResponseSurfaceClassifier("paper"),
                "ResponseSurfaceClassifier(method='paper'): degree 2, 500 × 500, β = 0.5.",
            ),
            Entry("", "default", ResponseSurfaceClassifier(), "ResponseSurfaceClassifier()."),
            Entry("SVM", "RBF SVM", encoded(SVC()), "SVC at its defaults, on standardised inputs."),
            _c45(),
            Entry("Cascade", "", None, "scikit-learn has no cascade-correlation network."),
            _plain_elm(published=""),
        ),
    )


def _elm() -> Paper:
    return Paper(
        name="elm",
        title="The evolutionary ELM with C and S², reproduced",
        citation="Becerra-Alonso, Carbonero-Ruz, Martínez-Estudillo and Martínez-Estudillo, "
        "A Hybrid Evolutionary Approach to Obtain Better Quality Classifiers",
        caveat="The paper does not state its network size, its DE settings, or the rows on which "
        "networks are selected. Here selection sees the training rows only, and C and S² come "
        "from the confusion matrix pooled over the test folds. The paper's baselines are Weka's.",
        measure="fair_accuracy",
        protocol={"folds": 10},
        quick_protocol={"folds": 3},
        quick_datasets=("haberman", "glass"),
        entries=(
            Entry(
                "E-ELM",
                "paper method",
                EvolutionaryELMClassifier("paper"),
                "EvolutionaryELMClassifier(method='paper'): 20 units, 50 × 50.",
            ),
            Entry("", "default", EvolutionaryELMClassifier(), "EvolutionaryELMClassifier()."),
            _plain_elm(published="ELM"),
            Entry(
                "SVM",
                "linear SVM",
                encoded(SVC(kernel="linear")),
                "SVC on standardised inputs. The paper names no kernel; Weka's default is linear.",
            ),
            _c45(),
            Entry(
                "CART",
                "Gini tree",
                pruned_tree("gini"),
                "DecisionTreeClassifier, with cost-complexity pruning set by five inner folds.",
            ),
            Entry("NBTree", "", None, "scikit-learn has no tree with naive Bayes leaves."),
            Entry(
                "Logistic",
                "logistic",
                encoded(LogisticRegression(C=1e4, max_iter=2000)),
                "LogisticRegression, almost unpenalised.",
            ),
            Entry(
                "Simple Logistic",
                "L1 logistic",
                sparse_logistic(),
                "scikit-learn has no LogitBoost; a tuned L1 penalty also selects inputs.",
            ),
            Entry(
                "MLP",
                "MLP",
                encoded(MLPClassifier(max_iter=500)),
                "MLPClassifier at its defaults, with up to 500 epochs.",
            ),
        ),
    )


def _c45() -> Entry:
    remark = "scikit-learn has no C4.5; this tree splits by entropy, and five inner folds prune it."
    return Entry("C4.5", "entropy tree", pruned_tree("entropy"), remark)


def _plain_elm(published: str) -> Entry:
    return Entry(published, "plain ELM", PlainELM(), "One random layer of 20 units, not evolved.")
