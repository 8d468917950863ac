"""What the results of every study have: tables, tests of the differences, and reports."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from evoframe._support import escape
from evoframe._support.files import PathLike, replacing, write_text
from evoframe._support.messages import suggest
from evoframe.report import canvas, formats
from evoframe.report.document import (
    Best,
    Element,
    Facts,
    Heading,
    Paragraph,
    Picture,
    Table,
    number,
)
from evoframe.report.plots.scores import critical_difference
from evoframe.study.statistics import ALPHA, Ranking, TooFewToRankError, holm, rank
from evoframe.study.store import make_folder

MOST_PANELS = 24


class Measure(NamedTuple):
    """`sign` is 1 if lower is better, −1 if higher is, and 0 if it puts models in no order."""

    title: str
    sign: int
    digits: int | None


def checked_measure(measure: str | None, offered: Sequence[str]) -> str:
    """The measure asked for, or the first offered."""
    if measure is not None and measure not in offered:
        raise ValueError(
            f"These results cannot be compared by {measure!r}: there is no measure {measure!r} "
            f"that puts them in order. {suggest(measure, offered)}"
        )
    return measure or offered[0]


class Results(ABC):
    """Models on data sets, or contestants on problems: the columns and the rows of its tables."""

    _STEM: ClassVar[str]  # of the files' names
    _ROW: ClassVar[str]
    _COLUMN: ClassVar[str]
    _TEST: ClassVar[str]  # of pairs, within a row
    _MEASURES: ClassVar[Mapping[str, Measure]]

    measures: tuple[str, ...]
    settings: dict[str, str]
    summary: pd.DataFrame
    _cells: pd.DataFrame  # whose first three columns name a cell

    @property
    def failures(self) -> pd.DataFrame:
        """The cells that failed, each with the reason."""
        failed = self._cells[self._cells["failure"] != ""]
        return failed[[*failed.columns[:3], "failure"]].reset_index(drop=True)

    def table(self, measure: str | None = None) -> pd.DataFrame:
        """Return a column of `summary`, with a row for each data set or problem."""
        return self._unstacked(self.summary[checked_measure(measure, self.measures)])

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
        losses = self._losses(self._checked(measure))
        losses = losses.where(self._unstacked(self.summary["failed"]) == 0)
        if min((complete := losses.dropna(axis=1, how="all").dropna()).shape) < 2:
            raise TooFewToRankError(
                f"Ranking needs two {self._COLUMN}s that both finished on two {self._ROW}s."
            )
        return rank(complete)

    def to_dict(self, measure: str | None = None) -> dict[str, Any]:
        """Return the settings, the summary, the tests of `measure` and the failures, for JSON."""
        ranking = None
        with suppress(TooFewToRankError):
            found = self.ranking(measure)
            ranking = vars(found) | {"ranks": dict(found.ranks)}
            ranking["pairs"] = found.pairs.to_dict("records")
        name, tests = self._pair_tests(measure)
        return {
            "settings": self.settings,
            "summary": self.summary.reset_index().to_dict("records"),
            name: tests.to_dict("records"),
            "ranking": ranking,
            "failures": self.failures.to_dict("records"),
        }

    def to_csv(self) -> str:
        """Return CSV with a row for each cell."""
        return _csv(self._cells)

    def to_markdown(self, measure: str | None = None) -> str:
        """Return the tables, and the tests of `measure`, as Markdown."""
        return formats.markdown(self._blocks(measure, pictures=False))

    def to_latex(self, measure: str | None = None) -> str:
        """Return the tables, and the tests of `measure`, as floats for booktabs and graphicx."""
        return formats.latex(self._blocks(measure, pictures=False))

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
    def _losses(self, measure: str) -> pd.DataFrame:
        """A table like `table`, in which lower is better."""

    @abstractmethod
    def _pair_tests(self, measure: str | None) -> tuple[str, pd.DataFrame]:
        """The name of the method that tests the pairs within each row, and its result."""

    @abstractmethod
    def _blocks(self, measure: str | None, *, pictures: bool) -> list[Element]:
        """The whole report."""

    @abstractmethod
    def _digest(self, measure: str | None) -> list[Element]:
        """As much of the report as suits a terminal."""

    def _checked(self, measure: str | None) -> str:
        return checked_measure(measure, self.measures)

    def _more_tables(self) -> dict[str, pd.DataFrame]:
        """What to write as CSV besides the cells, by the endings of the files' names."""
        return {}

    def _unstacked(self, column: pd.Series) -> pd.DataFrame:
        rows, columns = (self.summary.index.unique(level) for level in (0, 1))
        return column.unstack().loc[rows, columns]

    def _title(self) -> str:
        rows, columns = (self.summary.index.unique(level) for level in (0, 1))
        where = f"{len(rows)} {self._ROW}s" if len(rows) > 1 else rows[0]
        return f"{len(columns)} {self._COLUMN}{'s' * (len(columns) > 1)} on {where}"

    def _write(self, folder: PathLike, stem: str, title: str, blocks: list[Element]) -> list[Path]:
        make_folder(Path(folder))
        tables = {"": self._cells, **self._more_tables()}
        texts = {
            f"{stem}.html": formats.page(title, self.settings["Protocol"], blocks),
            **{f"{stem}{end}.csv": _csv(table) for end, table in tables.items()},
            f"{stem}.md": formats.markdown(blocks, picture_prefix=f"{stem}-"),
            f"{stem}.tex": formats.latex(blocks),
        }
        figures = {f"{stem}-{b.name}.png": b.figure for b in blocks if isinstance(b, Picture)}
        for name, text in texts.items():
            write_text(Path(folder, name), text)
        for name, figure in figures.items():
            with replacing(Path(folder, name)) as file:
                canvas.save(figure, file, format="png")
        return [Path(folder, name) for name in (*texts, *figures)]

    def _test_blocks(self, measure: str, *, pictures: bool, caveat: str = "") -> Iterator[Element]:
        losses, title = self._losses(measure), self._MEASURES[measure].title
        if losses.shape[1] < 2:
            return
        yield Heading("Which differences are more than chance")
        yield self._against_best(losses, self._pair_tests(measure)[1], title)
        if caveat:
            yield Paragraph(caveat)
        try:
            ranking = self.ranking(measure)
        except TooFewToRankError:
            return
        yield Paragraph(f"{title}: {self._verdict(ranking, losses.shape)}")
        if pictures:
            note = f"A bar joins {self._COLUMN}s that the tests do not tell apart at the 5% level."
            figure = canvas.blank((9.5, 0.9 + 0.17 * (len(ranking.ranks) + len(ranking.groups))))
            critical_difference(ranking, ax=figure.add_subplot())
            yield Picture("ranks", "Critical-difference diagram", note, figure)
        yield self._wilcoxon_table(ranking)

    def _closing(self) -> Iterator[Element]:
        words = dict(self.settings)
        yield Heading("Settings")
        yield Paragraph(f"{words.pop('Protocol')}; {words.pop('Versions')}.")
        yield from (Facts(words), *self._troubles())

    def _troubles(self) -> Iterator[Table]:
        cells = self._cells
        header = [self._ROW.capitalize(), self._COLUMN.capitalize(), "First message", "Cells"]
        for column, name in (("failure", "Failed cells"), ("warning", "Warnings")):
            groups = cells[cells[column] != ""].groupby(list(cells.columns[:2]), sort=False)[column]
            if rows := [[*place, texts.iloc[0], str(len(texts))] for place, texts in groups]:
                yield Table(name, header, rows, n_labels=3)

    def _against_best(self, losses: pd.DataFrame, tests: pd.DataFrame, measure: str) -> Table:
        """The p of each column against its row's best. `tests` start with a row and two columns."""
        p = {(row[0], frozenset(row[1:3])): row.p_holm for row in tests.itertuples(index=False)}
        rows = []
        for name, row in losses.iterrows():
            best = row.idxmin() if row.count() else None
            cells = {one: _p(p.get((name, frozenset((one, best))), math.nan)) for one in losses}
            rows.append([name, *(Best("best") if one == best else cells[one] for one in cells)])
        note = (
            f"p-values of the {self._TEST}, Holm-adjusted for all pairs of {self._COLUMN}s on that "
            f"{self._ROW}; * marks p < 0.05."
        )
        heading = f"{measure}: each {self._COLUMN} against the best"
        return Table(heading, [self._ROW.capitalize(), *losses], rows, note)

    def _verdict(self, ranking: Ranking, shape: tuple[int, int]) -> str:
        """`shape` counts the rows and columns before any were left out."""
        columns, rows = f"{self._COLUMN}s", f"{self._ROW}s"
        finding = f"the {columns} differ" if ranking.p < ALPHA else "no difference is shown"
        text = (
            f"Friedman's test across {ranking.n_datasets} {rows} gives "
            f"χ² = {ranking.statistic:.2f} and p = {ranking.p:.2g}: {finding}."
        )
        if (ranking.n_datasets, len(ranking.ranks)) != shape:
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
        rows = [
            [
                pair.model,
                pair.other,
                f"{ranking.ranks[pair.model]:.2f} / {ranking.ranks[pair.other]:.2f}",
                f"{pair.wins} / {pair.ties} / {pair.losses}",
                _p(pair.p).rstrip("*"),
                _p(pair.p_holm),
            ]
            for pair in ranking.pairs.itertuples()
        ]
        header = ["Against", "Mean ranks", "Won / tied / lost", "p", "Holm's p"]
        note = f"Friedman's test that all {self._COLUMN}s do equally well has p = {ranking.p:.2g}."
        title = f"Wilcoxon signed-rank tests across {self._ROW}s"
        return Table(title, [self._COLUMN.capitalize(), *header], rows, note, n_labels=2)


def with_holm(rows: Sequence[tuple[Any, ...]], columns: Sequence[str]) -> pd.DataFrame:
    """Make a table of tests, and adjust its ``p`` within each value of the first column."""
    tests = pd.DataFrame(rows, columns=columns)
    return tests.assign(p_holm=tests.groupby(columns[0])["p"].transform(holm))


def stressed(values: pd.Series, sign: float, digits: int | None) -> list[str]:
    """The values as text, with the least marked if `sign` is 1, and the greatest if it is −1."""
    texts = [number(value, digits) for value in values]
    if not sign or len(values) < 2 or not values.count():
        return texts
    best = number(values.min() if sign > 0 else values.max(), digits)
    return [Best(text) if text == best else text for text in texts]


def _p(value: float) -> str:
    text = "<0.001" if value < 0.001 else number(value, 3)
    return f"{text}*" if value < ALPHA else text


def _csv(table: pd.DataFrame) -> str:
    guarded = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        guarded[name] = [escape.csv_cell(c) if isinstance(c, str) else c for c in table[name]]
    return guarded.to_csv(index=False, lineterminator="\n")
