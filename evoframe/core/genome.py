"""What a solution is made of: a fixed number of numbers, or an object of any kind."""

import array
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from operator import is_
from typing import Any

import numpy as np
from deap import base, gp
from numpy.typing import ArrayLike

from evoframe._support.annotations import Array, Count, check_value
from evoframe._support.messages import suggest

# The kinds of genes, as operators name them in their trait `genomes`.
NUMERIC, PERMUTATION, OBJECT = ANY = ("numeric", "permutation", "object")
_LARGEST_EXACT_INTEGER = 2**53
_MANY_GENES = 30_000
ATOMS = frozenset({int, float, bool, str, bytes, complex, type(None)})


def first_occurrences(keys: Sequence[Hashable]) -> Array:
    """Return the place of the first of each set of equal keys, in order."""
    firsts: dict[Hashable, int] = {}
    for place, key in enumerate(keys):
        firsts.setdefault(key, place)
    return np.fromiter(firsts.values(), dtype=np.intp, count=len(firsts))


def rows_differ(one: Array, other: Array) -> Array:
    """Mark the rows that differ. Where most do in their last gene, few are read whole."""
    one, other = np.asarray(one), np.asarray(other)
    if one.size > _MANY_GENES:
        differ = one[:, -1] != other[:, -1]
        if len(alike := (~differ).nonzero()[0]) < len(one) / 3:
            differ[alike] = (one.take(alike, 0) != other.take(alike, 0)).any(axis=1)
            return differ
    return np.logical_or.reduce(one != other, axis=1)


def row_keys(rows: Array) -> list[Any]:
    """Return the bytes of each row of numbers."""
    return np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel().tolist()


@dataclass(frozen=True, eq=False)
class Block:
    """A named run of genes in a `Genome`.

    Parameters
    ----------
    name : str
        Individuals show the block as an attribute of this name.
    size : int
        The number of genes.
    low, high : float or array of shape (size,)
        Inclusive bounds. The default is none.
    integer : bool or array of shape (size,)
        Whether the genes are whole numbers.
    categorical : bool
        Whether the genes number some choices that have no order. They are whole numbers.
    permutation : bool
        Whether the block is an ordering of the whole numbers from `low`, which is 0 by default.

    Examples
    --------
    >>> Genome(Block("packed", 40, 0, 1, integer=True), Block("route", 9, permutation=True))
    Genome(packed[40], route[9])
    """

    name: str
    size: int
    low: ArrayLike = -np.inf
    high: ArrayLike = np.inf
    _: KW_ONLY
    integer: ArrayLike = False
    categorical: bool = False
    permutation: bool = False


class _InBlocks(np.ndarray):
    """Genes whose blocks lie side by side, where a plain sequence would have them interleaved."""

    __array_priority__ = 1.0  # so that joined arrays keep the class


class Genome:
    """The shape of a solution: a fixed number of numeric genes, in named blocks.

    Operators see many individuals as an array with a row for each. There the blocks lie side by
    side, and ``genes[:, genome["name"]]`` is one of them.

    Parameters
    ----------
    *blocks : Block
    interleaved : bool
        Whether DEAP sees blocks of equal size dealt out in turn, as in (s₀, c₀, s₁, c₁ …).

    Attributes
    ----------
    size : int
        The number of genes.
    low, high, integer, categorical : arrays of shape (size,)
    permutations : list of slice
        Where the blocks that are permutations lie.
    bounded : bool
        Whether every gene has two bounds, a finite distance apart.

    Examples
    --------
    >>> genome = Genome.box([(0, 1), (0, 9)], integer=[False, True])
    >>> genome.to_lists(genome.repair(np.array([[1.5, 3.7]])))
    [[1.0, 4]]
    """

    def __init__(self, *blocks: Block, interleaved: bool = False) -> None:
        if not blocks or len({block.name for block in blocks}) < len(blocks):
            raise ValueError("A genome needs at least one Block, each with a name of its own.")
        if interleaved and len({block.size for block in blocks}) > 1:
            raise ValueError("Interleaved blocks must be of one size.")
        self.interleaved = interleaved
        self._slices: dict[str, slice] = {}
        self.size = 0
        for block in blocks:
            check_value(f"The size of block {block.name!r}", block.size, Count)
            self._slices[block.name] = slice(self.size, self.size + block.size)
            self.size += block.size
        self.blocks = tuple(map(_spelt_out, blocks))
        self.permutations = [self[block.name] for block in blocks if block.permutation]
        self.kinds = frozenset(PERMUTATION if block.permutation else NUMERIC for block in blocks)
        self.categorical = self._per_gene("categorical", bool)
        self.integer = self._per_gene("integer", bool) | self.categorical
        low, high = self._per_gene("low", float), self._per_gene("high", float)
        self.low = np.where(self.integer, np.ceil(low), low)
        self.high = np.where(self.integer, np.floor(high), high)
        for gene in np.flatnonzero(~(self.low <= self.high))[:1]:
            raise ValueError(
                f"The bounds of gene {gene}, ({low[gene]:g}, {high[gene]:g}), are reversed or "
                "hold no value. Give each as (low, high) with low ≤ high."
            )
        self._discrete = self.integer.copy()  # a subclass may round more than the integers
        self._whole = np.flatnonzero(self.integer)
        self.has_integers = bool(self._whole.size)
        with np.errstate(over="ignore", invalid="ignore"):
            self.bounded = bool(np.isfinite(self.high - self.low).all())
        self._check_exact(np.array([self.low, self.high]))

    @classmethod
    def box(cls, bounds: ArrayLike, *, integer: ArrayLike = False) -> "Genome":
        """Make a genome of one block, ``x``, from a (low, high) pair for each gene.

        Parameters
        ----------
        bounds : list of (low, high)
            Inclusive. Use ``inf`` for no bound.
        integer : bool or list of bool
            Which genes are whole numbers.
        """
        try:
            pairs = np.asarray(bounds, dtype=float)
        except (TypeError, ValueError):
            pairs = np.empty(0)
        if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
            raise ValueError(
                "bounds must be a list with one (low, high) pair of numbers for each variable, "
                "such as [(-5, 5)] * 10."
            )
        return cls(Block("x", len(pairs), pairs[:, 0], pairs[:, 1], integer=integer))

    def __getitem__(self, name: str) -> slice:
        if name not in self._slices:
            raise KeyError(f"The genome has no block {name!r}. {suggest(name, self._slices)}")
        return self._slices[name]

    def __contains__(self, name: object) -> bool:
        return name in self._slices

    def __repr__(self) -> str:
        return f"Genome({', '.join(f'{block.name}[{block.size}]' for block in self.blocks)})"

    def repair(self, genes: Array) -> Array:
        """Return a copy of `genes`, clipped to the bounds and with integers rounded.

        Raises `ValueError` if a permutation is no longer one, since no repair would be fair.
        """
        low, high = self._bounds_for(genes.dtype)
        repaired = np.maximum(genes, low)
        repaired = self.rounded(np.minimum(repaired, high, out=repaired))
        for block in self.permutations:
            if (np.diff(np.sort(repaired[..., block])) != 1).any():
                raise ValueError(
                    "A permutation has lost or repeated some of its values. Use operators that "
                    "only reorder them, such as order_crossover and inversion."
                )
        return self._in_blocks(repaired)

    def rounded(self, genes: Array) -> Array:
        """Return `genes` with the integers among them rounded."""
        # Adding zero turns −0.0 into 0.0, so that equal genes have equal bytes.
        return np.where(self.integer, np.rint(genes) + 0.0, genes) if self.has_integers else genes

    def to_columns(self, genes: Array) -> dict[str, Array]:
        """Return rows of genes as a table, with columns ``x0``, ``x1`` and so on."""
        columns = zip(genes.T, self.integer, strict=True)
        return {f"x{i}": a.astype(int if whole else float) for i, (a, whole) in enumerate(columns)}

    def to_lists(self, genes: Array) -> list[list[Any]]:
        """Turn rows of genes into the lists that DEAP sees, with integers as ``int``."""
        if self._whole.size == self.size:
            genes = genes.astype(np.int64)
        elif self.has_integers:
            whole = genes[:, self._whole].astype(np.int64)
            genes = genes.astype(object)
            genes[:, self._whole] = whole
        return self._deal(genes, len(self.blocks)).tolist()

    def to_array(self, individuals: Sequence[Any] | Array) -> Array:
        """Turn individuals into an array of genes. Rows of such an array stay as they are."""
        try:
            rows = np.array(individuals, dtype=float)
        except (TypeError, ValueError):
            rows = np.empty(0)
        if len(individuals) and rows.shape != (len(individuals), self.size):
            raise ValueError(
                f"This genome is fixed-length and numeric: each individual must be {self.size} "
                "numbers. Use operators that keep the length and return numbers."
            )
        rows = rows.reshape(-1, self.size)
        if self.interleaved:
            dealt = [not isinstance(one, _InBlocks) for one in individuals]
            rows[dealt] = self._deal(rows[dealt], self.blocks[0].size)
        return self._in_blocks(rows)

    def _in_list(self, name: str) -> slice:
        """Where a block lies in the list that DEAP sees."""
        if not self.interleaved:
            return self[name]
        return slice(list(self._slices).index(name), self.size, len(self.blocks))

    def _in_blocks(self, genes: Array) -> Array:
        return genes.view(_InBlocks) if self.interleaved else genes

    def _keys(self, genes: Array) -> list[Hashable]:
        """A value for each row that is equal only for equal rows."""
        return row_keys(genes)

    def _distinct(self, genes: Array) -> Array:
        return first_occurrences(self._keys(genes))

    def _inherited(self, genes: Array, parents: Array) -> tuple[Array, Array]:
        """Repair new genes, and tell which rows then differ from their parents."""
        genes = self.repair(genes.astype(parents.dtype, copy=False))
        if not np.vdot(genes, genes) < np.inf:  # the quickest look at every gene
            genes = self._in_blocks(np.where(np.isfinite(genes), genes, parents))
        return genes, rows_differ(genes, parents)

    def _narrowed(self, bounds: Any) -> "Genome":
        """Apply one more (low, high) pair for all genes, or one for each."""
        box = Genome.box(np.tile(bounds, (self.size, 1)) if np.shape(bounds) == (2,) else bounds)
        if box.size != self.size:
            raise ValueError(
                f"bounds has {box.size} pairs for {self.size} genes. Give one for each."
            )
        low, high = np.asarray(self.to_array([box.low, box.high]))
        low, high = np.maximum(low, self.low), np.minimum(high, self.high)
        blocks = [replace(b, low=low[self[b.name]], high=high[self[b.name]]) for b in self.blocks]
        return Genome(*blocks, interleaved=self.interleaved)

    def _check_exact(self, genes: Array) -> None:
        """Refuse integers too large for the floats in which genes are kept."""
        sizes = np.abs(genes[:, self._whole])
        if (sizes[np.isfinite(sizes)] > _LARGEST_EXACT_INTEGER).any():
            raise ValueError("Integer genes beyond ±2**53 would lose digits. Split them in two.")

    @cached_property
    def _is_box(self) -> bool:
        """Whether clipping to finite bounds is all the repair that genes can need."""
        return type(self) is Genome and self.bounded and not self.has_integers

    def _bounds_for(self, dtype: np.dtype) -> tuple[Array, Array]:
        return self._single_bounds if dtype == np.float32 else (self.low, self.high)

    @cached_property
    def _single_bounds(self) -> tuple[Array, Array]:
        """The bounds in single precision, rounded inward."""
        low, high = self.low.astype(np.float32), self.high.astype(np.float32)
        inner = np.where(low < self.low, np.nextafter(low, high), low)
        return inner, np.where(high > self.high, np.nextafter(high, low), high)

    def _deal(self, rows: Array, groups: int) -> Array:
        if not self.interleaved:
            return rows
        grouped = rows.reshape(len(rows), groups, self.size // groups)
        return grouped.transpose(0, 2, 1).reshape(rows.shape)

    def _per_gene(self, field: str, dtype: type) -> Array:
        runs = []
        for block in self.blocks:
            values: Array = np.asarray(getattr(block, field), dtype=dtype)
            if values.shape not in ((), (block.size,)):
                raise ValueError(
                    f"`{field}` of block {block.name!r} has shape {values.shape}. "
                    f"Give one value, or one for each of its {block.size} genes."
                )
            runs.append(np.broadcast_to(values, block.size))
        return np.concatenate(runs)


def _spelt_out(block: Block) -> Block:
    """Give a permutation the bounds that it implies."""
    if not block.permutation:
        return block
    low = np.nan_to_num(np.min(block.low), neginf=0)
    return replace(block, low=low, high=low + block.size - 1, integer=True)


class ObjectGenome:
    """Each row holds one object: the individual itself, with its class and attributes."""

    size = 1
    kinds = frozenset({OBJECT})
    bounded = _is_box = False
    _distinct: Any = Genome._distinct

    def repair(self, genes: Array) -> Array:
        return genes

    _in_blocks = repair

    def to_array(self, individuals: Sequence[Any] | Array) -> Array:
        return as_objects(individuals)[:, None]

    def _keys(self, genes: Array) -> list[Hashable]:
        return [(key_of(one), key_of(attributes_of(one))) for one in genes[:, 0]]

    def _inherited(self, genes: Array, parents: Array) -> tuple[Array, Array]:
        pairs = zip(genes.ravel().tolist(), parents.ravel().tolist(), strict=True)
        return genes, np.array([a is not b and _differ(a, b) for a, b in pairs], dtype=bool)


def _differ(child: Any, parent: Any) -> bool:
    try:  # clones share their plain genes and their nodes, so this looks closely at few
        if list.__ne__(child, parent) is True:
            return True
    except (TypeError, ValueError):  # no lists, or lists of arrays
        pass
    same_genes = isinstance(child, list) and all(map(is_, child, parent))
    if not (same_genes or key_of(child) == key_of(parent)):
        return True
    own, inherited = attributes_of(child), attributes_of(parent)
    return bool(own or inherited) and key_of(own) != key_of(inherited)


def as_objects(values: Sequence[Any] | Array) -> Array:
    """Make a vector of objects, which NumPy would unpack if they were sequences."""
    return np.fromiter(values, dtype=object, count=len(values))


def attributes_of(individual: Any) -> dict[str, Any]:
    """What an individual carries beside its genes and its fitness."""
    held = dict(getattr(individual, "__dict__", ()))
    held.pop("fitness", None)
    return held


def key_of(value: Any) -> Hashable:
    """Freeze a value's content. An object of unknown make equals only itself."""
    if type(value) in ATOMS or isinstance(value, np.generic):
        return value
    if isinstance(value, gp.Primitive):
        return value.name
    if isinstance(value, gp.Terminal):
        return value.name, key_of(value.value)
    if isinstance(value, np.ndarray):
        return value.shape, key_of(value.tolist()) if value.dtype.hasobject else value.tobytes()
    if isinstance(value, array.array):
        return value.tobytes()
    if isinstance(value, list | tuple):
        return tuple(value) if set(map(type, value)) <= ATOMS else tuple(map(key_of, value))
    if isinstance(value, set | frozenset):
        return frozenset(value)
    if isinstance(value, Mapping):
        return tuple((name, key_of(item)) for name, item in value.items())
    return value.wvalues if isinstance(value, base.Fitness) else id(value)
