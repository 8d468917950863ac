"""The two papers' experiments, rerun beside their published figures."""

import tomllib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd
from matplotlib.lines import Line2D

from evoframe._support.files import PathLike
from evoframe._support.messages import suggest
from evoframe.report import canvas, formats
from evoframe.report.document import MISSING, Element, Heading, Paragraph, Picture, Table, number
from evoframe.report.runs import dispersion_plane, frame
from evoframe.study.base import MEASURES
from evoframe.study.baselines import paper_models
from evoframe.study.cells import Watcher
from evoframe.study.models import Study, compare

PUBLISHED, MEASURED = "published", "measured"


def named_paper(name: str) -> SimpleNamespace:
    """A section of ``papers.toml``, and the `published` figures by data set and algorithm."""
    papers = tomllib.loads(files("evoframe.study").joinpath("papers.toml").read_text("utf-8"))
    if name not in papers:
        raise ValueError(f"There is no paper {name!r} to reproduce. {suggest(name, papers)}")
    with files("evoframe.study").joinpath("published.tsv").open(encoding="utf-8") as file:
        figures = pd.read_csv(file, sep="\t", index_col=["dataset", "algorithm"])
    published = figures[figures.pop("paper") == name].dropna(axis=1, how="all")
    return SimpleNamespace(name=name, published=published, **papers[name])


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
    plan, models = named_paper(paper), paper_models(paper)
    models = {ours: models[ours] for _, ours, _ in plan.algorithms if ours}
    protocol: Any = {"datasets": plan.published.index.unique("dataset"), **plan.protocol}
    protocol |= plan.quick if quick else {}
    study = compare(models, **protocol, store=store, n_jobs=n_jobs, progress=progress)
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

    def __init__(self, paper: SimpleNamespace, study: Study, quick: bool) -> None:
        self._paper, self._quick, self.study = paper, quick, study
        published = paper.published.loc[list(study.datasets)]
        sources = {PUBLISHED: published, MEASURED: study.summary[published.columns]}
        figures = pd.concat(sources, names=["source", "dataset", "algorithm"])
        self.figures = figures.swaplevel().sort_index()

    def to_markdown(self) -> str:
        """Return the tables, and what they show, as Markdown."""
        return formats.markdown(self._blocks())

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

    def _blocks(self, pictures: bool = False, brief: bool = False) -> list[Element]:
        if brief:
            return [*self._comparison(), *self.study._closing()]
        paper, study = self._paper, self.study
        rows = [[name or MISSING, ours or "none", how] for name, ours, how in paper.algorithms]
        return [
            *self._comparison(),
            *([self._figure3()] if pictures and paper.name == "elm" else []),
            Heading("What was run"),
            Table("Matches to its algorithms", ["Paper", "Here", "Model"], rows, n_labels=3),
            *study._scores(paper.measure, pictures=False, brief=True),
            *study._test_blocks(paper.measure, pictures),
            *study._closing(),
        ]

    def _comparison(self) -> Iterator[Element]:
        """The rebuilt tables, and the gaps in words."""
        opening = f"The published figures are from {self._paper.citation}."
        if self._quick:
            opening += " This quick run uses a few sets and splits: it is not the full protocol."
        yield from (Heading("Beside the paper"), Paragraph(opening))
        for measure in self.figures:
            title, _, digits = MEASURES[measure]
            table = self._by_algorithm(measure).iloc[: 3 if measure == "size" else None]
            means = table.agg(["mean", "median"], axis=1, skipna=False)
            table = table.join(means.rename(columns=str.capitalize))
            rows = [[name, *(number(v, digits) for v in own)] for name, *own in table.itertuples()]
            yield Table(title, ["Algorithm", *table], rows)
        yield from map(self._gap, self.figures.columns.drop("size", errors="ignore"))
        yield Paragraph(self._paper.caveat)

    def _by_algorithm(self, measure: str) -> pd.DataFrame:
        """A row for each algorithm, published or ours, and a column for each data set."""
        rows = {
            _label(source, name): self.figures.loc[(source, name), measure]
            for names in self._paper.algorithms
            for source, name in zip((PUBLISHED, MEASURED), names[:2], strict=True)
            if name
        }
        return pd.DataFrame(rows).loc[list(self.study.datasets)].T

    def _gap(self, measure: str) -> Paragraph:
        title, sign, _ = MEASURES[measure]
        published, *ours = self._by_algorithm(measure).head(3).iloc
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

    def _figure3(self) -> Picture:
        figure, panels = canvas.panels(self.study.datasets, 3.7)
        styles: dict[tuple[str, str], canvas.Style] = {}
        for index, (published, ours, _) in enumerate(self._paper.algorithms):
            look = canvas.look(index) | {"linestyle": "", "markersize": 8 if index < 2 else 6.5}
            hollow = {"markerfacecolor": "none", "markeredgewidth": 1.3}
            styles[PUBLISHED, published], styles[MEASURED, ours] = look | hollow, look
        for dataset, ax in panels.items():
            pairs = self.figures.xs(dataset, level="dataset")
            dispersion_plane(ax=ax)
            for key, (accuracy, dispersion) in pairs.iterrows():
                ax.plot(accuracy, dispersion, zorder=3 + (key[1] == "default"), **styles[key])
            frame(ax, pairs.to_numpy())
        marks = {_label(*key): Line2D([], [], **style) for key, style in styles.items() if key[1]}
        canvas.share_legend(figure, list(marks.values()), list(marks))
        note = "Hollow marks are published, and filled ones measured here. Lower right is better."
        return Picture("figure3", "Figure 3: C against S²", note, figure)


def _label(source: str, algorithm: str) -> str:
    return f"{algorithm} (published)" if source == PUBLISHED else f"our {algorithm}"
