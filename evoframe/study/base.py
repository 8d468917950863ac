"""What every study does: run its cells, then give tables, tests of differences and reports."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from evoframe._support.files import PathLike, replacing, write_text
from evoframe._support.messages import counted, suggest
from evoframe.data.write import IsOwn, as_csv, is_plot, is_signed, is_table, read_output, signed
from evoframe.report import canvas, document, formats
from evoframe.report.document import MISSING, Best, Element, Heading, Paragraph, Picture, Table
from evoframe.report.runs import critical_difference
from evoframe.study.cells import Cell, FitRecord, RunRecord, make_folder, run_cells
from evoframe.study.fingerprint import ignoring_side_effects
from evoframe.study.statistics import ALPHA, Ranking, holm, rank

_PICTURES = "splits plane worst-class figure3 targets convergence final fronts ranks"
_COLUMNS = (
    "dataset|model|split|repeat|seed|n_train|n_test|size_unit|predict_seconds|warning|failure|"
    "problem|contestant|violation|feasible|evaluations|q1|q3|failed"
)


class Measure(NamedTuple):
    """`sign` is 1 if lower is better, −1 if higher is, and 0 if it does not say."""

    title: str
    sign: float
    digits: int | None


MEASURES = {
    "error": Measure("Error", 1, 4),
    "C": Measure("Accuracy C", -1, 4),
    "S2": Measure("S²", 1, 4),
    "fair_accuracy": Measure("C − S²", -1, 4),
    "minimum_sensitivity": Measure("Worst class rate", -1, 3),
    "auc": Measure("AUC", -1, 3),
    "brier": Measure("Brier score", 1, 4),
    "calibration_slope": Measure("Calibration slope", 0, 2),
    "r2": Measure("R²", -1, 4),
    "rmse": Measure("RMSE", 1, None),
    "mae": Measure("MAE", 1, None),
    "size": Measure("Size", 0, 1),
    "fit_seconds": Measure("Fit time (s)", 1, 3),
    "value": Measure("Final value", 1, None),  # unless the problem maximises
    "targets": Measure("Share of targets", -1, 3),
    "hypervolume": Measure("Hypervolume", -1, None),
    "igd": Measure("IGD", 1, None),
    "igd_plus": Measure("IGD+", 1, None),
    "seconds": Measure("Time (s)", 1, 3),
    "overhead": Measure("CPU time outside the problem (s)", 1, 3),
}


def checked_measure(measure: str | None, offered: Sequence[str], *, ordering: bool = True) -> str:
    """The measure asked for, or the first offered."""
    offered = [name for name in offered if MEASURES[name].sign or not ordering]
    if measure is not None and measure not in offered:
        raise ValueError(
            f"These results cannot be compared by {measure!r}: there is no measure {measure!r} "
            f"that puts them in order. {suggest(measure, offered)}"
        )
    return measure or offered[0]


class BaseStudy(ABC):
    """Models on data sets, or contestants on problems: the columns and the rows of its tables.

    A subclass refuses on creation what would make every cell fail, and has results after `_run`.
    """

    _STEM: ClassVar[str]  # of the files' names
    _ROW: ClassVar[str]
    _COLUMN: ClassVar[str]
    _TEST: ClassVar[tuple[str, str]]  # of pairs within a row: the method, and its name in words

    measures: tuple[str, ...]
    settings: dict[str, str]
    summary: pd.DataFrame
    _rows: dict[str, Any]
    _columns: dict[str, Any]
    _planned: list[Cell]
    _work: Callable[[Cell], Any]
    _cells: pd.DataFrame  # whose first three columns name a cell

    @property
    def failures(self) -> pd.DataFrame:
        """The cells that failed, each with the reason."""
        failed = self._cells[self._cells["failure"] != ""]
        return failed[[*failed.columns[:3], "failure"]].reset_index(drop=True)

    def table(self, measure: str | None = None) -> pd.DataFrame:
        """Return a column of `summary`, with a row for each data set or problem."""
        measure = checked_measure(measure, self.measures, ordering=False)
        return self._unstacked(self.summary[measure])

    def ranking(self, measure: str | None = None) -> Ranking:
        """Rank across data sets or problems, by Friedman's test and Holm-adjusted Wilcoxon tests.

        Problems differ in scale, so a contestant's score on each is the mean rank of its runs
        among all runs there. A model or contestant that finished nowhere is left out, and then
        any data set or problem on which a cell of the others failed.

        Raises
        ------
        ValueError
            If fewer than two of either remain.
        """
        if (ranking := self._ranking(measure)) is None:
            raise ValueError(
                f"Ranking needs two {self._COLUMN}s that finished on two {self._ROW}s."
            )
        return ranking

    def to_dict(self, measure: str | None = None) -> dict[str, Any]:
        """Return the settings, the summary, the tests of `measure` and the failures, for JSON."""
        ranking = None
        if found := self._ranking(measure):
            pairs = found.pairs.to_dict("records")
            ranking = vars(found) | {"ranks": dict(found.ranks), "pairs": pairs}
        return {
            "settings": self.settings,
            "summary": self.summary.reset_index().to_dict("records"),
            self._TEST[0]: getattr(self, self._TEST[0])(measure).to_dict("records"),
            "ranking": ranking,
            "failures": self.failures.to_dict("records"),
        }

    def to_csv(self) -> str:
        """Return CSV with a row for each cell."""
        return as_csv(self._cells)

    def to_markdown(self, measure: str | None = None) -> str:
        """Return the tables, and the tests of `measure`, as Markdown."""
        return formats.markdown(self._blocks(measure))

    def to_latex(self, measure: str | None = None) -> str:
        """Return the tables, and the tests of `measure`, as floats for booktabs and graphicx."""
        return formats.latex(self._blocks(measure))

    def to_html(self, measure: str | None = None) -> str:
        """Return the report, with its plots and the tests of `measure`, as one page."""
        blocks = self._blocks(measure, pictures=True)
        return formats.page(self._title(), self.settings["Protocol"], blocks)

    def write(self, folder: PathLike, measure: str | None = None) -> list[Path]:
        """Write the report as HTML, CSV, Markdown and LaTeX, and its plots as PNG.

        Parameters
        ----------
        folder : path
            Made if need be. The files' names start with ``study`` or ``benchmark``.
        measure : str, optional
            What the tests compare.

        Returns
        -------
        list of Path
            The files written, the page first.
        """
        return self._write(folder, self._STEM, self._title(), self._blocks(measure, pictures=True))

    def __repr__(self) -> str:
        return f"{self._title()}: {self.settings['Protocol']}\n{self.table()}"

    @abstractmethod
    def _keys(self) -> dict[Cell, str]:
        """The key of each cell that can be stored. It covers all that decides it, and no name."""

    @abstractmethod
    def _tabulate(self, records: Mapping[Cell, Any]) -> None:
        """Make the tables from the records of the cells that finished, through `_table_of`."""

    @abstractmethod
    def _losses(self, measure: str) -> pd.DataFrame:
        """A table like `table`, in which lower is better."""

    @abstractmethod
    def _scores(self, measure: str, pictures: bool, brief: bool) -> Iterator[Element]:
        """The tables of scores, and perhaps plots. If `brief`, those that suit a terminal."""

    def _run(self, store: Any, n_jobs: Any, progress: Any, needs: Sequence[str] = ()) -> Self:
        paths = {}
        if store is not None:
            make_folder(Path(store))
            paths = {cell: Path(store, f"{key}.json") for cell, key in self._keys().items()}
        problems = (getattr(row, "problem", None) for row in self._rows.values())
        with ignoring_side_effects([*self._columns.values(), *problems]):
            results = run_cells(self._work, self._planned, paths, needs, n_jobs, progress)
        self._failures = [one if isinstance(one, str) else "" for one in results.values()]
        self._tabulate({cell: one for cell, one in results.items() if not isinstance(one, str)})
        return self

    def _table_of(self, found: Mapping[Cell, Any], names: Any, columns: Any) -> pd.DataFrame:
        """A row for each cell, with its `names`, those `columns` that it has, and its messages."""
        table = pd.DataFrame([found.get(cell, {}) for cell in self._planned], columns=columns)
        warnings = [found.get(cell, {}).get("warning", "") for cell in self._planned]
        table = pd.DataFrame(self._planned, columns=names).join(table)
        table = table.astype(dict.fromkeys(self.measures, float))
        return table.assign(warning=warnings, failure=self._failures)

    def _by_pairing(self, values: Any) -> Any:
        """Group values, one for each cell, by row and column."""
        return values.groupby([self._cells.iloc[:, 0], self._cells.iloc[:, 1]], sort=False)

    def _samples(self, values: pd.Series) -> dict[str, pd.DataFrame]:
        """For each row, a table of the cells' values, with a line for each split or seed."""
        table = values.set_axis(pd.MultiIndex.from_tuples(self._planned)).unstack(1)
        return {row: table.loc[row][list(self._columns)] for row in self._rows}

    def _test_pairs(self, values: pd.Series, test: Callable[..., Any], *names: str) -> pd.DataFrame:
        """Call ``test(row, a, b)`` for each pair's values. It gives those `names`, and then p."""
        rows = [
            (row, one, other, *test(row, sample[one], sample[other]))
            for row, sample in self._samples(values).items()
            for one, other in combinations(sample, 2)
        ]
        tests = pd.DataFrame(rows, columns=[*self._cells.columns[:2], "other", *names, "p"])
        return tests.assign(p_holm=tests.groupby(tests.columns[0])["p"].transform(holm))

    def _ranking(self, measure: str | None) -> Ranking | None:
        losses = self._losses(checked_measure(measure, self.measures))
        losses = losses.where(self._unstacked(self.summary["failed"]) == 0)
        losses = losses.dropna(axis=1, how="all").dropna()
        return rank(losses) if min(losses.shape) > 1 else None

    def _dots(self, values: pd.Series, middle: Callable[[Any], float]) -> Any:
        """Return a figure and its panels, with a dot for each cell and a stroke at the `middle`."""
        figure, panels = canvas.panels(self._rows, 0.9 + 0.26 * len(self._columns))
        for ax, sample in zip(panels.values(), self._samples(values).values(), strict=False):
            for at, name in enumerate(sample):
                if len(own := sample[name].dropna()):
                    heights = at + np.linspace(-0.15, 0.15, len(own))
                    ax.scatter(own, heights, 18, canvas.look(at)["color"], alpha=0.6, linewidths=0)
                    ax.plot([middle(own)] * 2, [at - 0.3, at + 0.3], c=canvas.INK, linewidth=1.8)
            ax.set_yticks(range(sample.shape[1]), [canvas.plain(name, 24) for name in sample])
            ax.set_ylim(sample.shape[1] - 0.5, -0.5)
            ax.locator_params(axis="x", nbins=4)
        return figure, panels

    def _blocks(
        self, measure: str | None, pictures: bool = False, brief: bool = False
    ) -> list[Element]:
        measure = checked_measure(measure, self.measures)
        scores, tests = self._scores(measure, pictures, brief), self._test_blocks(measure, pictures)
        return [Heading("Scores"), *scores, *tests, *self._closing()]

    def _more_tables(self) -> dict[str, pd.DataFrame]:
        """What to write as CSV beside the cells, by the endings of the files' names."""
        return {}

    def _unstacked(self, column: pd.Series) -> pd.DataFrame:
        """Make a table of a value for each pairing. They come in the order of the cells."""
        rows = pd.Index(list(self._rows), name=column.index.names[0])
        columns = pd.Index(list(self._columns), name=column.index.names[1])
        return pd.DataFrame(column.to_numpy().reshape(len(rows), -1), rows, columns)

    def _title(self) -> str:
        where = counted(len(self._rows), self._ROW) if len(self._rows) > 1 else min(self._rows)
        return f"{counted(len(self._columns), self._COLUMN)} on {where}"

    def _write(self, folder: PathLike, stem: str, title: str, blocks: list[Element]) -> list[Path]:
        make_folder(Path(folder))
        texts = {
            f"{stem}.html": signed(formats.page(title, self.settings["Protocol"], blocks), stem),
            f"{stem}.csv": self.to_csv(),
            **{f"{stem}-{name}.csv": as_csv(table) for name, table in self._more_tables().items()},
            f"{stem}.md": signed(formats.markdown(blocks, picture_prefix=f"{stem}-"), stem),
            f"{stem}.tex": signed(formats.latex(blocks), stem, "% {}"),
        }
        figures = {f"{stem}-{b.name}.png": b.figure for b in blocks if isinstance(b, Picture)}
        for name, text in texts.items():
            write_text(Path(folder, name), text)
        for name, figure in figures.items():
            with replacing(Path(folder, name)) as file:
                canvas.save(figure, file, format="png", metadata={"Software": "evoframe"})
        return [Path(folder, name) for name in (*texts, *figures)]

    def _written(self, values: pd.Series, measure: Measure, row: str | None = None) -> list[str]:
        """Each column's value, marked if it is best, or if a cell failed (in `row`, if given)."""
        failed = self._unstacked(self.summary["failed"])
        marks = failed.sum() if row is None else failed.loc[row]
        _, sign, digits = measure
        texts = values.map(lambda x: "infeasible" if np.isinf(x) else document.number(x, digits))
        losses = values[np.isfinite(values)] * sign
        best = texts[losses.idxmin()] if sign and len(values) > 1 and len(losses) else None
        return [
            (Best if text == best else str)(text + "†" * (n_failed > 0 and text != MISSING))
            for text, n_failed in zip(texts, marks, strict=True)
        ]

    def _table(self, title: str, header: Any, rows: Any, note: str = "", **options: int) -> Table:
        if any(self._failures):
            note += f" † marks a figure without the cells that failed, and {MISSING} that all did."
        return Table(title, list(header), list(rows), note.strip(), **options)

    def _by_row(self, name: str, note: str = "") -> Table:
        """One measure, with a row for each data set or problem that has it."""
        values, measure = self.table(name).dropna(how="all"), MEASURES[name]
        rows = [[row, *self._written(own, measure, row)] for row, own in values.iterrows()]
        return self._table(measure.title, [self._ROW.capitalize(), *values], rows, note)

    def _test_blocks(self, measure: str, pictures: bool) -> Iterator[Element]:
        if len(self._columns) > 1:
            yield Heading("Which differences are more than chance")
            yield self._against_best(measure)
        if ranking := self._ranking(measure):
            yield Paragraph(f"{MEASURES[measure].title}: {self._verdict(ranking)}")
            if pictures:
                note = f"A bar joins {self._COLUMN}s that do not differ at the 5% level."
                figure = canvas.blank((9.5, 0.9 + 0.17 * len([*ranking.ranks, *ranking.groups])))
                critical_difference(ranking, ax=figure.add_subplot())
                yield Picture("ranks", "Critical-difference diagram", note, figure)
            yield self._wilcoxon_table(ranking)

    def _closing(self) -> Iterator[Element]:
        yield from (Heading("Settings"), document.Facts(self.settings))
        cells = self._cells
        header = [self._ROW.capitalize(), self._COLUMN.capitalize(), "First message", "Cells"]
        for column, name in (("failure", "Failed cells"), ("warning", "Warnings")):
            groups = cells[cells[column] != ""].groupby(list(cells.columns[:2]), sort=False)[column]
            if rows := [[*place, texts.iloc[0], str(len(texts))] for place, texts in groups]:
                yield Table(name, header, rows, n_labels=3)

    def _against_best(self, measure: str) -> Table:
        """The p of each column against its row's best."""
        losses, tests = self._losses(measure), getattr(self, self._TEST[0])(measure)
        p = {(row[0], frozenset(row[1:3])): row.p_holm for row in tests.itertuples(index=False)}
        rows = []
        for name, row in losses.iterrows():
            best = row.idxmin() if row.count() else None
            cells = {one: _p(p.get((name, frozenset((one, best))), math.nan)) for one in losses}
            rows.append([name, *(Best("best") if one == best else cells[one] for one in cells)])
        note = (
            f"p-values of the {self._TEST[1]}, Holm-adjusted for all pairs of {self._COLUMN}s on "
            f"that {self._ROW}; * marks p < 0.05."
        )
        heading = f"{MEASURES[measure].title}: each {self._COLUMN} against the best"
        return Table(heading, [self._ROW.capitalize(), *losses], rows, note)

    def _verdict(self, ranking: Ranking) -> str:
        columns, rows = f"{self._COLUMN}s", f"{self._ROW}s"
        finding = f"the {columns} differ" if ranking.p < ALPHA else "no difference is shown"
        text = (
            f"Friedman's test across {ranking.n_datasets} {rows} gives "
            f"χ² = {ranking.statistic:.2f} and p = {ranking.p:.2g}: {finding}."
        )
        if (ranking.n_datasets, len(ranking.ranks)) != (len(self._rows), len(self._columns)):
            text += f" {columns.capitalize()} and {rows} with missing scores are left out."
        # Winning on every one of n rows has p = 2 / 2ⁿ, before the adjustment.
        needed = math.floor(math.log2(2 * len(ranking.pairs) / ALPHA)) + 1
        if ranking.n_datasets < needed:
            text += (
                f" With {len(ranking.ranks)} {columns}, an exact Wilcoxon test needs at least "
                f"{needed} {rows} before any pair can reach p < 0.05."
            )
        return text

    def _wilcoxon_table(self, ranking: Ranking) -> Table:
        rows = []
        for one, other, wins, ties, losses, p, p_holm in ranking.pairs.to_numpy():
            ranks = f"{ranking.ranks[one]:.2f} / {ranking.ranks[other]:.2f}"
            record = f"{wins} / {ties} / {losses}"
            rows.append([one, other, ranks, record, _p(p).rstrip("*"), _p(p_holm)])
        header = ["Against", "Mean ranks", "Won / tied / lost", "p", "Holm's p"]
        note = f"Friedman's test that all {self._COLUMN}s do equally well has p = {ranking.p:.2g}."
        title = f"Wilcoxon signed-rank tests across {self._ROW}s"
        return Table(title, [self._COLUMN.capitalize(), *header], rows, note, n_labels=2)


def report_files(folder: Path, stem: str) -> Iterator[tuple[Path, IsOwn]]:
    """Each file that `write` may replace, with the test for an earlier output of its kind."""
    tests = dict.fromkeys((".html", ".md", ".tex"), is_signed(stem))
    tests |= dict.fromkeys((".csv", "-summary.csv", "-curves.csv"), _is_our_table)
    tests |= {f"-{name}.png": is_plot for name in _PICTURES.split()}
    return ((folder / f"{stem}{ending}", test) for ending, test in tests.items())


def _is_our_table(path: Path) -> bool:
    names = tuple(read_output(path).columns[:2])
    is_ours = names in (FitRecord.NAMES[:2], RunRecord.NAMES[:2])
    return is_ours and is_table(_COLUMNS, *MEASURES)(path)


def _p(value: float) -> str:
    text = "<0.001" if value < 0.001 else document.number(value, 3)
    return f"{text}*" if value < ALPHA else text
