"""The two papers' experiments, rerun beside their published figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from evoframe._support.files import PathLike
from evoframe._support.messages import suggest
from evoframe.estimators import EvolutionaryELMClassifier, ResponseSurfaceClassifier
from evoframe.report import canvas, formats
from evoframe.report.document import MISSING, Element, Heading, Paragraph, Picture, Table, number
from evoframe.report.plots.plane import dispersion_plane, frame
from evoframe.study.baselines import PlainELM, encoded, pruned_tree, sparse_logistic
from evoframe.study.models import MEASURES, Study, compare
from evoframe.study.runner import Watcher

PUBLISHED, MEASURED = "published", "measured"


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


def named_paper(name: str) -> Paper:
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


def reproduce(
    paper: str,
    *,
    quick: bool = False,
    store: PathLike | None = None,
    n_jobs: int | None = None,
    progress: bool | Watcher = False,
) -> "Reproduction":
    """Run a paper's experiment with its method, our default, a plain ELM and its baselines.

    Parameters
    ----------
    paper : {"surface", "elm"}
        Ten sets by 10 × holdout of 25%, or six sets by tenfold cross-validation; both stratified,
        with seed 0.
    quick : bool, default False
        Use a few small sets and fewer splits. The models stay the same.
    store, n_jobs, progress
        As in `compare`.

    Returns
    -------
    Reproduction

    Raises
    ------
    OSError
        Before any fit, if a data set is neither at hand nor can be downloaded.
    """
    plan = named_paper(paper)
    study = compare(
        {entry.ours: entry.model for entry in plan.entries if entry.ours},
        plan.quick_datasets if quick else plan.published.index.unique("dataset"),
        **(plan.quick_protocol if quick else plan.protocol),
        store=store,
        n_jobs=n_jobs,
        progress=progress,
    )
    return Reproduction(plan, study, quick)


class Reproduction:
    """The results of `reproduce`.

    Attributes
    ----------
    study : Study
        Our own runs, with all their cells and tests.
    figures : DataFrame
        The paper's measures, indexed by ``source`` (``"published"`` or ``"measured"``),
        ``algorithm`` and ``dataset``.
    """

    def __init__(self, paper: Paper, study: Study, quick: bool) -> None:
        self._paper, self._quick, self.study = paper, quick, study
        published = paper.published.loc[list(study.datasets)]
        sources = {PUBLISHED: published, MEASURED: study.summary[published.columns]}
        figures = pd.concat(sources, names=["source", "dataset", "algorithm"])
        self.figures = figures.swaplevel().sort_index()

    def to_markdown(self) -> str:
        """Return the tables, and what they show, as Markdown."""
        return formats.markdown(self._blocks(pictures=False))

    def write(self, folder: PathLike) -> list[Path]:
        """Write the report as `Study.write` does, to files named after the paper.

        Returns
        -------
        list of Path
            The files written.
        """
        blocks = self._blocks(pictures=True)
        return self.study._write(folder, self._paper.name, self._paper.title, blocks)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures, and the study's results by the paper's measure, for JSON."""
        figures = self.figures.reset_index().to_dict("records")
        return {"figures": figures, **self.study.to_dict(self._paper.measure)}

    def _digest(self) -> list[Element]:
        return [*self._comparison(), *self.study._troubles()]

    def _blocks(self, *, pictures: bool) -> list[Element]:
        paper, study = self._paper, self.study
        blocks = self._comparison()
        if pictures and paper.name == "elm":
            note = (
                "Hollow marks are published, and filled ones measured here. Lower right is better."
            )
            blocks.append(Picture("figure3", "Figure 3: C against S²", note, self._figure3()))
        rows = [[e.published or MISSING, e.ours or "none", e.remark] for e in paper.entries]
        blocks += [
            Heading("What was run"),
            Table(
                "Matches to the paper's algorithms", ["Paper", "Here", "Model"], rows, n_labels=3
            ),
            study._overview(),
            *study._test_blocks(paper.measure, pictures=pictures),
        ]
        return [*blocks, *study._closing()]

    def _comparison(self) -> list[Element]:
        """The rebuilt tables, and the gaps in words."""
        paper = self._paper
        opening = f"The published figures are from {paper.citation}."
        if self._quick:
            opening += " This quick run uses a few sets and splits: it is not the full protocol."
        tables = self._table1() if paper.name == "surface" else self._table2()
        gaps = map(self._gap, self.figures.columns.drop("size", errors="ignore"))
        return [
            Heading("Beside the paper"),
            Paragraph(opening),
            *tables,
            *gaps,
            Paragraph(paper.caveat),
        ]

    def _series(self, measure: str) -> dict[tuple[str, str], pd.Series]:
        """One measure by data set, for each source and algorithm that has it, in table order."""
        series = {}
        for entry in self._paper.entries:
            for source, name in ((PUBLISHED, entry.published), (MEASURED, entry.ours)):
                if name:
                    values = self.figures.loc[(source, name), measure]
                    series[source, name] = values[list(self.study.datasets)]
        return series

    def _table1(self) -> Iterator[Table]:
        errors = pd.DataFrame(self._series("error"))
        terms = pd.DataFrame(self._series("size")).iloc[:, :3]
        for title, table, summaries, digits in (
            ("Table 1: test error", errors, ["mean"], 4),
            ("Table 1: number of terms", terms, ["mean", "median"], 1),
        ):
            below = table.agg(summaries, skipna=False).rename(str.capitalize)
            rows = [
                [name, *(number(value, digits) for value in values)]
                for name, *values in pd.concat([table, below]).itertuples()
            ]
            yield Table(title, ["Data set", *(_label(*column) for column in table)], rows)

    def _table2(self) -> Iterator[Table]:
        for measure in ("C", "S2"):
            rows = [
                [
                    _label(*key),
                    *(number(value, 4) for value in (*values, values.mean(skipna=False))),
                ]
                for key, values in self._series(measure).items()
            ]
            header = ["Algorithm", *self.study.datasets, "Mean"]
            yield Table(f"Table 2: {MEASURES[measure].title}", header, rows)

    def _gap(self, measure: str) -> Paragraph:
        title, sign, _ = MEASURES[measure]
        published, *ours = list(self._series(measure).values())[:3]
        text = f"The published mean {title.replace('Error', 'error')} is {published.mean():.4f}."
        for name, values in zip(("Our run of its method", "Our default"), ours, strict=True):
            losses = (values - published) * sign
            if losses.notna().all():
                text += (
                    f" {name} has {values.mean():.4f}, which is {abs(losses.mean()):.4f} "
                    f"{'worse' if losses.mean() > 0 else 'better'}, and is behind on "
                    f"{(losses > 0).sum()} of {len(losses)} sets."
                )
        return Paragraph(text)

    def _figure3(self) -> Figure:
        figure, axes = canvas.panels(self.study.datasets, 3.7)
        styles: dict[tuple[str, str], canvas.Style] = {}
        for index, entry in enumerate(self._paper.entries):
            look = canvas.look(index) | {"linestyle": "", "markersize": 8 if index < 2 else 6.5}
            hollow = {"markerfacecolor": "none", "markeredgewidth": 1.3}
            styles[PUBLISHED, entry.published], styles[MEASURED, entry.ours] = look | hollow, look
        for ax, dataset in zip(axes, self.study.datasets, strict=True):
            pairs = self.figures.xs(dataset, level="dataset")
            dispersion_plane(ax=ax)
            for key, (accuracy, dispersion) in pairs.iterrows():
                ax.plot(accuracy, dispersion, zorder=3 + (key[1] == "default"), **styles[key])
            frame(ax, pairs.to_numpy())
        keys = [key for key in styles if key[1]]
        marks = [Line2D([], [], **styles[key]) for key in keys]
        canvas.share_legend(figure, marks, [_label(*key) for key in keys])
        return figure


def _label(source: str, algorithm: str) -> str:
    return f"{algorithm} (published)" if source == PUBLISHED else f"our {algorithm}"
