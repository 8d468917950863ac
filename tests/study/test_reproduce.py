import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit

from evoframe import load_dataset
from evoframe.study import compare, papers, reproduce
from evoframe.study.baselines import PlainELM, paper_models
from evoframe.study.splits import Dataset, Protocol


@pytest.fixture
def guessing(monkeypatch):
    """Every model guesses, on bundled data under the papers' names."""

    def quickly(models, datasets, **options):
        guessers = {name: DummyClassifier(strategy="uniform") for name in models}
        return compare(guessers, dict.fromkeys(datasets, "iris"), **options)

    monkeypatch.setattr(papers, "compare", quickly)


def test_the_published_figures_have_the_papers_means():
    surface = papers.named_paper("surface").published.xs("Response surface", level="algorithm")
    elm = papers.named_paper("elm").published.xs("E-ELM", level="algorithm")
    assert (len(surface), len(elm)) == (10, 6)
    assert surface.mean().tolist() == pytest.approx([0.19687, 84.72])
    assert elm.mean().tolist() == pytest.approx([0.8253, 0.0190])


@pytest.mark.parametrize(
    ("name", "splitter"),
    [
        ("surface", StratifiedShuffleSplit(10, test_size=0.25, random_state=0)),
        ("elm", StratifiedKFold(10, shuffle=True, random_state=0)),
    ],
)
def test_protocols_and_baselines_are_complete(name, splitter, data):
    paper = papers.named_paper(name)
    choices = {"folds": None, "test_size": None, "repeats": None, "seed": 0} | paper.protocol
    ours = Protocol(**choices).splits(Dataset(*data, classifies=True))
    np.testing.assert_equal([split[:2] for split in ours], list(splitter.split(*data)))
    matched = {names[0] for names in paper.algorithms} - {""}
    assert matched == set(paper.published.index.unique("algorithm"))


def test_table_1_states_the_gap(guessing):
    result = reproduce("surface", quick=True)
    text, ours = result.to_markdown(), result.study.table()["default"].mean()
    published = (0.1691 + 0.3488 + 0.2573) / 3
    assert f"Our default has {ours:.4f}, which is {ours - published:.4f} worse" in text
    assert "not the full protocol" in text
    assert "no cascade-correlation" in text


def test_table_2_and_figure_3_are_written(guessing, tmp_path, undrawn):
    result = reproduce("elm", quick=True)
    assert tmp_path / "elm-figure3.png" in result.write(tmp_path)
    assert result.figures.loc["published", "E-ELM", "glass"].tolist() == [0.7759, 0.0419]
    assert "(elm-figure3.png)" in (tmp_path / "elm.md").read_text("utf-8")


@pytest.mark.filterwarnings("error::FutureWarning", "error::DeprecationWarning")
def test_the_sparse_baseline_drops_inputs_without_a_deprecation_warning():
    lasso = paper_models("elm")["L1 logistic"][-1].estimator.set_params(estimator__C=0.03)
    X, y = load_dataset("wine")
    assert (lasso.fit((X - X.mean()) / X.std(), y).estimators_[0].coef_ == 0).any()


def test_the_plain_elm_reads_out_by_the_pseudoinverse():
    X, y = load_dataset("wine")
    model = PlainELM(5, random_state=0).fit(X, y)
    inputs = 2 * (X - X.min()) / (X.max() - X.min()) - 1
    hidden = 1 / (1 + np.exp(-inputs.to_numpy() @ model.network_.weights - model.network_.biases))
    hidden = np.c_[hidden, np.ones(len(X))]
    scores = hidden @ np.linalg.pinv(hidden) @ (y.to_numpy()[:, None] == model.classes_)
    assert list(model.predict(X)) == list(model.classes_[scores.argmax(axis=1)])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["surface", "elm"])
def test_a_quick_run_fits_every_model(name, paper_data, monkeypatch):
    def once(models, datasets, **options):
        return compare(models, datasets[:1], repeats=1)

    monkeypatch.setattr(papers, "compare", once)
    study = reproduce(name, quick=True).study
    assert study.failures.empty
    assert study.table("error").mean().max() < 0.45
