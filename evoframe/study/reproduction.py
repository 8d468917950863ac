"""The papers' tables and figure, rebuilt beside the published ones."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from evoframe._support.files import PathLike
from evoframe.report import canvas, markup
from evoframe.report.document import MISSING, Element, Heading, Paragraph, Picture, Table, number
from evoframe.report.plots.plane import dispersion_plane, frame
from evoframe.study import layout, papers
from evoframe.study.measures import MEASURES
from evoframe.study.results import Study
from evoframe.study.running import Watcher, compare
from evoframe.study.writing import write_report

PUBLISHED, MEASURED = "published", "measured"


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
    plan = papers.paper(paper)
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

    def __init__(self, paper: papers.Paper, study: Study, quick: bool) -> None:
        self._paper, self._quick, self.study = paper, quick, study
        published = paper.published.loc[list(study.datasets)]
        sources = {PUBLISHED: published, MEASURED: study.summary[published.columns]}
        figures = pd.concat(sources, names=["source", "dataset", "algorithm"])
        self.figures = figures.swaplevel().sort_index()

    def to_markdown(self) -> str:
        """Return the tables, and what they show, as Markdown."""
        return markup.markdown(self._blocks(pictures=False))

    def write(self, folder: PathLike) -> list[Path]:
        """Write the report as `Study.write` does, to files named after the paper.

        Returns
        -------
        list of Path
            The files written.
        """
        paper = self._paper
        return write_report(
            self.study, folder, paper.name, paper.title, self._blocks(pictures=True)
        )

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
            layout.overview(study),
            *layout.tests(study, paper.measure, pictures=pictures),
        ]
        return [*blocks, *layout.closing(study)]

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
