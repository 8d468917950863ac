"""Named variables, for functions whose inputs are of several kinds.

A space is a dict of them, as in ``{"C": Real(1e-3, 1e3, log=True), "degree": Integer(2, 5)}``.
A plain value in it is a constant, and a dict in it is a group of variables.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from evoframe._support.annotations import Array, Count, NonNegative, check_value
from evoframe._support.limits import TooLargeError
from evoframe.core.genome import Block, Genome, as_objects

__all__ = ["Choice", "Integer", "Permutation", "Real"]

_NUMBERS = int | float | np.number | np.bool_
_LONGEST_ORDER = 10**6
_LARGEST_LOG = 700.0  # a little beyond, exp gives infinity or 0
_ROUNDING = 1e-12  # the share of a number that a trip through a text file may change
_READ_AS_EMPTY = ("", "None", "NA", "N/A", "n/a", "null", "NULL", "nan", "NaN")  # by pandas


@dataclass(frozen=True, repr=False)
class _Interval:
    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    log: bool = False
    step: float | None = None

    _whole: ClassVar[bool] = False

    def __post_init__(self) -> None:
        name, (low, high) = type(self).__name__, self._ends
        check_value(f"step of {name}", self.step, (Count if self._whole else NonNegative) | None)
        if not (low <= high and low < math.inf and high > -math.inf):
            raise ValueError(f"{name} needs ends with low ≤ high; got {self!r}.")
        positive = not self._step and (self.low is None or (low, high) == (0, math.inf))
        if self.log and (high <= 0 or (low <= 0 and not positive)):
            raise ValueError(f"A logarithmic scale needs low above 0; got {self!r}.")
        if self.step is not None and not 0 < self.step <= (high - low or self.step) * 1.000001:
            raise ValueError(f"step must be above 0 and at most high − low; got {self!r}.")

    def __repr__(self) -> str:
        step = "" if self.step is None else f", step={self.step!r}"
        return f"{type(self).__name__}(low={self.low!r}, high={self.high!r}, log={self.log}{step})"

    @cached_property
    def _ends(self) -> tuple[float, float]:
        for name, end in (("low", self.low), ("high", self.high)):
            is_round = isinstance(end, float) and (math.isinf(end) or end % 1 == 0)
            kind = int if self._whole and not is_round else float
            check_value(f"{name} of {type(self).__name__}", end, kind | None)
        low = -math.inf if self.low is None else self.low
        return low, math.inf if self.high is None else self.high

    @property
    def _step(self) -> float:
        return self.step or int(self._whole)

    @cached_property
    def _grid(self) -> tuple[float, float, float, int]:
        """For the values offset + k·step: the offset, the least and greatest k, the decimals."""
        low, high, step = (Decimal(str(number)) for number in (*self._ends, self._step))
        offset = low - step * math.floor(low / step) if low.is_finite() else Decimal(0)
        first, last = (float((end - offset) / step) for end in (low, high))
        decimals = -min(int(number.as_tuple().exponent) for number in (offset, step))
        return float(offset), np.rint(first), np.floor(last + 1e-9), decimals

    def _count(self) -> float:
        if not self._step:
            return 1 if self._ends[0] == self._ends[1] else math.inf
        return float(self._grid[2] - self._grid[1] + 1)

    def _block(self, name: str) -> Block:
        ends = self._on_grid(np.array(self._grid[1:3])) if self._step else np.array(self._ends)
        low, high = self._encode(ends.astype(float))
        return Block(name, 1, low, high, integer=bool(self._step) and not self.log)

    def _on_grid(self, steps: Array) -> Array:
        offset, first, last, decimals = self._grid
        values = offset + np.rint(steps).clip(first, last) * self._step
        return values if self._whole else values.round(decimals) + 0.0

    def _steps(self, values: Array) -> Array:
        return (values - self._grid[0]) / self._step

    def _encode(self, values: Array) -> Array:
        if not self.log:
            return np.rint(self._steps(values)) if self._step else values
        with np.errstate(divide="ignore"):
            return np.log(values.clip(0))

    def _values(self, genes: Array) -> Array:
        values = np.exp(genes[:, 0].clip(-_LARGEST_LOG, _LARGEST_LOG)) if self.log else genes[:, 0]
        if not self._step:
            return values.clip(*self._ends)
        values = self._on_grid(self._steps(values) if self.log else values)
        return values.clip(-(2.0**62), 2.0**62).astype(np.int64) if self._whole else values

    def _genes(self, cells: Array) -> Array:
        values = _numbers_in(cells)
        with np.errstate(invalid="ignore"):
            genes = self._encode(values.clip(*self._ends))[:, None]
            slack = _ROUNDING * abs(values) + 1e-6 * self._step
            fits = np.isfinite(genes[:, 0]) & (abs(self._values(genes) - values) <= slack)
        return np.where((fits & np.isfinite(values))[:, None], genes, np.nan)


class Real(_Interval):
    """A number between two bounds.

    Parameters
    ----------
    low, high : float, optional
        Inclusive bounds. A variable that lacks one needs a starting point, `x0`.
    log : bool
        Search its logarithm, so that each order of magnitude gets equal attention.
    step : float, optional
        Take only the values `low`, `low + step` and so on.

    Examples
    --------
    >>> Real(1e-3, 1e3, log=True)
    Real(low=0.001, high=1000.0, log=True)
    """


class Integer(_Interval):
    """A whole number between two bounds, with the parameters of `Real`.

    ``log=True`` suits a count that may be 10 or 10,000.
    """

    _whole = True


@dataclass(frozen=True)
class Choice:
    """One of several values that have no order.

    Parameters
    ----------
    values : sequence
        Text, numbers, None or any other objects. The function gets the chosen one itself. An
        option may also be a variable, or a dict, list or tuple that holds variables. Those count
        only when it is chosen, and the function gets it with their values filled in.

    Examples
    --------
    >>> depth = Choice([None, Integer(1, 12)])
    >>> model = Choice([{"kind": "tree", "depth": depth}, {"kind": "line", "rate": Real(0, 1)}])
    """

    values: tuple[Any, ...]

    def __init__(self, values: Iterable[Any]) -> None:
        # A set's order changes from one process to the next, and a seed's result with it.
        listed = isinstance(values, Iterable) and not isinstance(values, str | set | frozenset)
        listed &= not (isinstance(values, Mapping) and _varies(values))  # only its keys would count
        object.__setattr__(self, "values", tuple(values) if listed else ())
        if not self.values:
            raise ValueError(f'Choice takes a list of values, such as ["a", "b"]; got {values!r}.')

    def _count(self) -> float:
        return len(self.values)

    def _block(self, name: str) -> Block:
        return Block(name, 1, 0, len(self.values) - 1, categorical=True)

    def _values(self, genes: Array) -> Array:
        return as_objects(self.values)[genes[:, 0].astype(np.intp)]

    def _genes(self, cells: Array) -> Array:
        """Find each cell among the options: as that object, or else as a file would hold it."""
        places: dict[Any, float] = {}
        for place, value in enumerate(self.values):
            # Two functions may print alike, and then their text names neither.
            alike = " at 0x" in str(value) and _as_text(value) in places
            places[_as_text(value)] = np.nan if alike else places.get(_as_text(value), place)
            places.setdefault(id(value), place)
        places = {str(key).casefold(): place for key, place in places.items()} | places
        keys = ((id(cell), text := _as_text(cell), text.casefold()) for cell in cells)
        genes = [next((places[key] for key in tried if key in places), np.nan) for tried in keys]
        return np.array(genes, dtype=float)[:, None]


@dataclass(frozen=True)
class Permutation:
    """An ordering of the whole numbers from 0 to `size` − 1. The function gets it as an array.

    Parameters
    ----------
    size : int
        At most a million.
    """

    size: int

    def __post_init__(self) -> None:
        check_value("size of Permutation", self.size, Count)
        if self.size > _LONGEST_ORDER:
            raise TooLargeError(
                f"A Permutation takes at most {_LONGEST_ORDER:,} items; got {self.size:,}. "
                "Order groups of them, or split the problem."
            )

    def _count(self) -> float:
        return math.factorial(self.size) if self.size < 20 else 2.0**63

    def _block(self, name: str) -> Block:
        return Block(name, self.size, permutation=True)

    def _values(self, genes: Array) -> Array:
        return genes.astype(np.int64)

    def _genes(self, cells: Array) -> Array:
        genes = np.full((len(cells), self.size), np.nan)
        for row, cell in enumerate(cells):
            order = _numbers_in(re.findall(r"[-\d.]+", cell) if isinstance(cell, str) else cell)
            if order.ndim == 1 and np.array_equal(np.sort(order), np.arange(self.size)):
                genes[row] = order
        return genes


_Variable = _Interval | Choice | Permutation


class _Node:
    """An entry of a space: a variable, a constant, a group, or a choice among such entries.

    `chosen` has the number of the option that leads to it, for the block of each choice above it.
    """

    def __init__(self, entry: Any, column: str, block: str, chosen: dict[str, int]) -> None:
        self.entry, self.column, self.block, self.chosen = entry, column, block, chosen
        self.varies = _varies(entry)
        self.options: list[_Node] = []
        self.members: dict[Any, _Node] = {}
        if isinstance(entry, Choice) and _varies(entry.values):
            for k, option in enumerate(entry.values):
                self.options.append(_Node(option, column, f"{block}[{k}]", chosen | {block: k}))
        elif isinstance(entry, Mapping) or (self.varies and isinstance(entry, list | tuple)):
            for key, member in _items(entry):
                self.members[key] = _Node(member, f"{column}.{key}", f"{block}.{key}", chosen)
        self.inner = [*self.options, *self.members.values()]
        self.nodes: list[_Node] = [self, *(node for one in self.inner for node in one.nodes)]
        self.columns = {node.column for node in self.nodes if not node.inner}

    def count(self) -> float:
        if isinstance(self.entry, _Variable) and not self.options:
            return float(self.entry._count())
        counts = [node.count() for node in self.inner]
        return sum(counts) if self.options else math.prod(counts)


class Space(Genome):
    """The genome of named variables: a block for each, with logarithms where those are searched.

    The genes of options that aren't chosen are kept at fixed values, so that equal points have
    equal genes.
    """

    def __init__(self, entries: Mapping[str, Any]) -> None:
        for name, entry in entries.items():
            # A range in another library's form would otherwise pass for a constant.
            listed = isinstance(entry, list | tuple | range | set | np.ndarray)
            is_range = hasattr(entry, "rvs") or (listed and not _varies(entry))
            if is_range or not isinstance(name, str):
                raise TypeError(
                    "A space maps names to Real, Integer, Choice or Permutation, from "
                    f"evoframe.space, or to constants; got {name!r}: {entry!r}. For a constant "
                    "that is a sequence, write Choice([sequence])."
                )
        if not _varies(entries):
            raise ValueError("A space needs at least one Real, Integer, Choice or Permutation.")
        self._roots = {name: _Node(entry, name, name, {}) for name, entry in entries.items()}
        self._nodes = [node for root in self._roots.values() for node in root.nodes]
        variables = [node for node in self._nodes if isinstance(node.entry, _Variable)]
        super().__init__(*(node.entry._block(node.block) for node in variables))
        self.n_points = math.prod(root.count() for root in self._roots.values())
        self._optional = [node for node in variables if node.chosen]
        self.conditional = bool(self._optional)
        self._required = [node for node in variables if not node.chosen]
        self.names = list(dict.fromkeys(node.column for node in self._nodes))
        self.variables = list(dict.fromkeys(node.column for node in variables if not node.options))
        self.labels = {node.column for node in self._nodes if not _is_numeric(node.entry)}
        logs = (node for node in variables if getattr(node.entry, "log", False))
        self._log_steps = [(self[node.block], node.entry) for node in logs if node.entry._step]
        for block, _ in self._log_steps:
            self._discrete[block] = True
        with np.errstate(invalid="ignore"):
            middle = np.nan_to_num(self.low / 2 + self.high / 2, posinf=0, neginf=0)
        self._resting = super().rounded(middle.clip(self.low, self.high))
        for block in self.permutations:
            self._resting[block] = np.arange(block.stop - block.start)

    @classmethod
    def of_box(cls, box: Genome) -> "Space":
        """Name the genes of a box x0, x1 and so on."""
        steps = np.where(box.integer & (box.low < box.high), 1, 0).tolist()
        ends = enumerate(zip(box.low.tolist(), box.high.tolist(), steps, strict=True))
        return cls({f"x{at}": Real(low, high, step=step or None) for at, (low, high, step) in ends})

    def rounded(self, genes: Array) -> Array:
        """Return `genes` on their steps, and with fixed values for those that don't count."""
        genes = np.array(super().rounded(genes))
        rows = np.atleast_2d(genes)
        for node in self._optional:
            rows[~self._chosen_in(rows, node), self[node.block]] = self._resting[self[node.block]]
        for block, variable in self._log_steps:
            rows[:, block.start] = variable._encode(variable._values(rows[:, block]))
        return genes

    def point(self, genes: Array) -> dict[str, Any]:
        """Return the values of a row of genes, numbers as Python's own; of many rows, arrays."""
        return {name: self._value(root, genes) for name, root in self._roots.items()}

    def _value(self, node: _Node, genes: Array) -> Any:
        entry = node.entry
        if not node.varies:
            return entry
        if node.members:
            values = {key: self._value(member, genes) for key, member in node.members.items()}
            if isinstance(entry, Mapping):
                return values
            return getattr(entry, "_make", type(entry))(values.values())  # a named tuple too
        own = genes[..., self[node.block]]
        if genes.ndim == 1 and node.options:
            return self._value(node.options[int(own[0])], genes)
        if genes.ndim == 1:
            values = entry._values(own[None])
            return values.item() if values.ndim == 1 else values[0]
        if node.options:
            return _typed(as_objects([self._value(node, row) for row in genes]))
        numbers = isinstance(entry, Choice) and _is_numeric(entry)  # for NumPy's sake
        return np.array(entry.values)[own[:, 0].astype(np.intp)] if numbers else entry._values(own)

    def _chosen_in(self, genes: Array, node: _Node) -> Array:
        places = [self[block].start for block in node.chosen]
        return (np.rint(genes[:, places]) == list(node.chosen.values())).all(axis=1)

    def to_columns(self, genes: Array) -> dict[str, Array]:
        """Return a column for each variable, and for each constant that is part of an option."""
        columns: dict[str, Array] = {}
        for node in self._nodes:
            if node.inner or not (node.varies or node.chosen):
                continue
            rows = self._chosen_in(genes, node)
            values = self._value(node, genes[rows])
            if not node.varies or values.ndim == 2:
                values = as_objects(values.tolist() if node.varies else [values] * rows.sum())
            if node.chosen:
                columns.setdefault(node.column, np.full(len(genes), None))[rows] = values
            else:
                columns[node.column] = values
        return {name: _typed(cells) for name, cells in columns.items()}

    def from_columns(self, table: Any, strict: bool = True) -> Array:
        """Return the genes of a data frame's rows. One that doesn't fit raises, or is NaN."""
        absent = {name.casefold(): name for name in self.names if name not in table}
        cells = {absent.get(str(k).strip().casefold(), str(k)): table[k].to_numpy() for k in table}
        genes = np.tile(self._resting, (len(table), 1))
        misfits = np.zeros(len(genes), dtype=bool)
        for node in self._required:
            if not (names := [name for name in cells if name in node.columns]):
                raise ValueError(
                    f"The table has no column for the variable {node.column!r}: it needs "
                    f"{sorted(node.columns)}, and has {list(cells)}."
                )
            misfits |= ~self._read(node, cells, genes)
            if strict and misfits.any():
                row = misfits.argmax()
                shown = ", ".join(f"{name} = {cells[name].item(row)!r}" for name in names)
                raise ValueError(
                    f"Row {row + 1} of the table has {shown}, which is not in {node.entry!r}. "
                    "Correct it, leave it out, or widen the space."
                )
        return np.where(misfits[:, None], np.nan, self.repair(genes))

    def genes_of(self, point: Any) -> Array:
        """Read a starting point. Beside a variable without bounds, it may leave out the others."""
        advice = f"x0 must be a dict with a value for each variable of {list(self._roots)}."
        point = dict(point) if hasattr(point, "keys") else None  # a table's row too
        if point is None or not point.keys() <= self._roots.keys():
            raise ValueError(advice)
        wanted = set().union(*(node.columns for node in self._required))
        cells = {name: as_objects([cell]) for name, cell in flattened(point, "", wanted)}
        genes, boxed = self._resting[None].copy(), np.isfinite(self.high - self.low)
        for node in self._required:
            given = {name: cells[name][0] for name in cells if name in node.columns}
            if not given and (self.bounded or not boxed[self[node.block]].all()):
                raise ValueError(advice)
            if given and not self._read(node, cells, genes)[0]:
                raise ValueError(f"x0 is not a point of the space: {given} is not in {node.entry}.")
        return self.repair(genes)[0]

    def _read(self, node: _Node, table: Mapping[str, Array], genes: Array) -> Array:
        """Fill in the genes of a node, and mark the rows that fit it."""
        fits = np.ones(len(genes), dtype=bool)
        if node.options:
            names = node.columns & table.keys()
            empty = {k: np.array([not _as_text(cell) for cell in table[k]], bool) for k in names}
            found = [self._read(option, table, genes) for option in node.options]
            for option, fit in zip(node.options, found, strict=True):
                for name in names - option.columns:
                    fit &= empty[name]
            genes[:, self[node.block].start] = np.argmax(found, axis=0)
            return np.any(found, axis=0)
        if node.members:
            return np.all([self._read(one, table, genes) for one in node.members.values()], axis=0)
        if node.column not in table:
            return ~fits if node.varies else fits
        own = (node.entry if node.varies else Choice([node.entry]))._genes(table[node.column])
        fits = ~np.isnan(own[:, 0])
        if node.varies:
            genes[fits, self[node.block]] = own[fits]
        return fits


def _numbers_in(cells: Any) -> Array:
    """Read cells as numbers, with NaN for any that is none."""
    try:
        return np.asarray(cells, dtype=float)
    except (TypeError, ValueError):
        if isinstance(cells, np.ndarray) and cells.ndim == 1:
            return np.array([x if (x := _numbers_in(cell)).ndim == 0 else np.nan for cell in cells])
        return np.array(np.nan)


def _is_numeric(entry: Any) -> bool:
    options = entry.values if isinstance(entry, Choice) else [entry]
    return all(isinstance(one, _NUMBERS | _Interval) for one in options)


def _items(group: Any) -> Iterable[tuple[Any, Any]]:
    return group.items() if isinstance(group, Mapping) else enumerate(group)


def _varies(entry: Any) -> bool:
    if isinstance(entry, Mapping | list | tuple):
        return any(_varies(member) for _, member in _items(entry))
    return isinstance(entry, _Variable)


def flattened(value: Any, column: str, wanted: set[str]) -> Iterator[tuple[str, Any]]:
    """Yield a point's values by their dotted names, as deep as the `wanted` names go."""
    prefix = f"{column}." if column else ""
    if isinstance(value, Mapping | list | tuple) and any(n.startswith(prefix) for n in wanted):
        for key, member in _items(value):
            yield from flattened(member, f"{prefix}{key}", wanted)
    else:
        yield column, value


def _typed(cells: Array) -> Array:
    """Make an array of numbers of cells that hold nothing else, with NaN for the empty ones."""
    if cells.dtype != object or not len(cells):
        return cells
    if all(isinstance(cell, _NUMBERS) for cell in cells):
        return np.array(cells.tolist())
    return cells.astype(float) if all(isinstance(c, float | None) for c in cells) else cells


def _as_text(cell: Any) -> str:
    """Spell a cell so that it is the same before and after a trip through a text file."""
    text = re.sub(r" at 0x\w+|^'(?=[-+=@])", "", str(cell)).strip()
    if text in _READ_AS_EMPTY or text == "<NA>":
        return ""
    try:
        number = float(text)
    except ValueError:
        return text.capitalize() if text.lower() in ("true", "false") else text
    return f"{number:.0f}" if number.is_integer() else f"{number:.13g}"
