"""`Shape`: a tuple of dims that absorbs an unknown rank."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, overload

import numpy as np

from opreg.errors import DTypeError, FormatError, NotKnownError, ShapeError
from opreg.limits import MAX_RANK
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.shapes.atoms import INPUT, WILDCARD, Symbol
from opreg.shapes.conditions import all_of, equal
from opreg.shapes.dim import Dim, DimLike, is_same, unknown, wildcard
from opreg.shapes.forcing import TRACING
from opreg.shapes.parsing import parse_axis, split_shape

ShapeLike: TypeAlias = "Shape | str | Iterable[DimLike | str | None] | None"


def _as_dim(item: Any) -> DimLike:
    if isinstance(item, str):
        item = parse_axis(item)
    if isinstance(item, Dim):
        return item
    try:
        size = -1 if item is None else operator.index(item)
    except TypeError:
        raise DTypeError(f"a dim is an int, a name or None, got {item!r:.100}") from None
    if size < -1:
        raise ShapeError(f"a dim cannot be negative, got {size}")
    return wildcard() if size == -1 else size


def is_wildcard(dim: DimLike) -> bool:
    return isinstance(dim, Dim) and (symbol := dim.as_symbol) is not None and symbol.role == WILDCARD


def _matches(written: DimLike, dim: DimLike) -> bool:
    """Whether `written` is a `?` or a `(?)` that stands for `dim`."""
    if isinstance(dim, int) or isinstance(written, int) or dim.is_named:
        return False
    return is_wildcard(written) or (written.is_ragged and dim.is_ragged and not written.is_named)


def simplest(a: DimLike, b: DimLike) -> DimLike:
    """Of two dims that are equal, the one that tells a reader most."""

    def vagueness(dim: DimLike) -> tuple[int, ...]:
        if isinstance(dim, int):
            return (0,)
        return 1, is_wildcard(dim), not dim.is_named, any(s.role != INPUT for s in dim.symbols), dim.size

    return b if vagueness(b) < vagueness(a) else a


class Shape:
    """Dims, or an unknown rank. Built from a string, or a list of ints, dims, names, and None or -1 for `?`."""

    __slots__ = ("dims",)
    dims: tuple[DimLike, ...] | None

    def __init__(self, dims: ShapeLike = None) -> None:
        items: Any = dims.dims if isinstance(dims, Shape) else split_shape(dims) if isinstance(dims, str) else dims
        if items is not None and not isinstance(items, Iterable):
            raise DTypeError(f"a shape is a list or a string such as '[batch,3]', got {dims!r:.100}")
        self.dims = None if items is None else tuple([d if type(d) is int and d >= 0 else _as_dim(d) for d in items])
        if self.dims is not None and len(self.dims) > MAX_RANK:
            raise ShapeError(f"rank {len(self.dims)} is above the limit of {MAX_RANK}")

    @classmethod
    def of(cls, dims: tuple[DimLike, ...] | None) -> Shape:
        """Without checks, for dims that come from other shapes or from an array."""
        shape = object.__new__(cls)
        shape.dims = dims
        return shape

    @classmethod
    def parse(cls, text: str) -> Shape:
        """Reads `[batch,?,3]`; `?` alone is an unknown rank."""
        return cls(text)

    @classmethod
    def unknown(cls, rank: int | None = None) -> Shape:
        """A shape of which only the rank is known, if that is given."""
        if rank is not None and not 0 <= rank <= MAX_RANK:
            raise ShapeError(f"rank {rank} is not in [0, {MAX_RANK}]")
        return cls.of(None if rank is None else tuple(wildcard() for _ in range(rank)))

    @property
    def rank(self) -> int | None:
        """The number of axes, or None if it is not known."""
        return None if self.dims is None else len(self.dims)

    ndims = rank

    @property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset(symbol for dim in self.dims or () if isinstance(dim, Dim) for symbol in dim.symbols)

    def is_fully_defined(self) -> bool:
        return self.dims is not None and Dim not in map(type, self.dims)

    def num_elements(self) -> DimLike:
        return unknown() if self.dims is None else math.prod(self.dims)

    def as_list(self) -> list[int | None]:
        """The dims, with None for each that is not an int."""
        return [dim if isinstance(dim, int) else None for dim in self]

    def map(self, function: Callable[[DimLike], DimLike]) -> Shape:
        return self if self.dims is None else Shape.of(tuple(map(function, self.dims)))

    def is_compatible_with(self, other: ShapeLike) -> bool:
        """False only if the two are provably different."""
        a, b = self.dims, as_shape(other).dims
        return a is None or b is None or (len(a) == len(b) and all_of(*map(equal, a, b)) is not False)

    def merge_with(self, other: ShapeLike) -> Shape:
        """What is known of a tensor that has both shapes. Shape functions use `c.merge`, which also demands it."""
        other = as_shape(other)
        self.assert_is_compatible_with(other)
        if self.dims is None or other.dims is None:
            return other if self.dims is None else self
        return Shape.of(tuple(map(simplest, self.dims, other.dims)))

    def most_specific_compatible_shape(self, other: ShapeLike) -> Shape:
        """What is known of a tensor that has either shape."""
        a, b = self.dims, as_shape(other).dims
        if a is None or b is None or len(a) != len(b):
            return Shape.of(None)
        return Shape.of(tuple([x if equal(x, y) is True else wildcard() for x, y in zip(a, b, strict=True)]))

    def concatenate(self, other: ShapeLike) -> Shape:
        return self + other

    def with_rank(self, rank: int) -> Shape:
        """This shape, which must have this rank."""
        self.assert_has_rank(rank)
        return Shape.unknown(rank) if self.dims is None else self

    def with_rank_at_least(self, rank: int) -> Shape:
        """This shape, which must have at least this rank."""
        if self.dims is not None and len(self.dims) < rank:
            raise ShapeError(f"shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> Shape:
        if self.dims is not None and len(self.dims) > rank:
            raise ShapeError(f"shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ShapeError(f"shape {self} must have rank {rank}")

    def assert_same_rank(self, other: ShapeLike) -> None:
        if (rank := as_shape(other).rank) is not None:
            self.assert_has_rank(rank)

    def assert_is_compatible_with(self, other: ShapeLike) -> None:
        if not self.is_compatible_with(other):
            raise ShapeError(f"shapes {self} and {as_shape(other)} differ")

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ShapeError(f"shape {self} is not fully defined")

    def is_provably_equal(self, other: Shape) -> bool:
        a, b = self.dims, other.dims
        if a is None or b is None or len(a) != len(b):
            return False
        return all(equal(x, y) is True for x, y in zip(a, b, strict=True))

    def _known_dims(self) -> tuple[DimLike, ...]:
        if self.dims is None:
            raise NotKnownError("the rank is unknown, so the dims cannot be listed")
        return self.dims

    def __len__(self) -> int:
        return len(self._known_dims())

    def __iter__(self) -> Iterator[DimLike]:
        return iter(self._known_dims())

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        """Symbolic dims stay objects, so that `np.prod(x.shape)` does not specialise a trace."""
        return np.array(self._known_dims(), object if dtype is None and not self.is_fully_defined() else dtype)

    def __bool__(self) -> bool:
        return self.dims is not None

    @overload
    def __getitem__(self, key: int) -> DimLike: ...
    @overload
    def __getitem__(self, key: slice) -> Shape: ...
    def __getitem__(self, key: int | slice) -> DimLike | Shape:
        if isinstance(key, slice):
            return Shape.of(None if self.dims is None else self.dims[key])
        if self.dims is None:
            return unknown()
        if not -len(self.dims) <= key < len(self.dims):
            raise ShapeError(f"shape {self} has no axis {key}")
        return self.dims[key]

    def __add__(self, other: ShapeLike) -> Shape:
        a, b = self.dims, as_shape(other).dims
        if a is None or b is None:
            return Shape.of(None)
        return Shape.of(a + b) if len(a) + len(b) <= MAX_RANK else Shape(a + b)

    def __radd__(self, other: ShapeLike) -> Shape:
        return as_shape(other) + self

    def _equals(self, other: object) -> Any:
        """Compares forms, in which a written `?` matches any unnamed dim. A trace compares the other sizes."""
        if not isinstance(other, Shape | str | list | tuple):
            return NotImplemented
        try:
            a, b = self.dims, as_shape(other).dims
        except (FormatError, ShapeError, DTypeError):
            return False
        if a is None or b is None or len(a) != len(b):
            return a is b
        pairs = [(x, y) for x, y in zip(a, b, strict=True) if not (is_same(x, y) or _matches(x, y) or _matches(y, x))]
        if TRACING.get() is None:
            return not pairs
        return bool(all_of(*(equal(x, y) for x, y in pairs if not (is_wildcard(x) or is_wildcard(y)))))

    def __eq__(self, other: object) -> Any:
        return self._equals(other)

    def __ne__(self, other: object) -> Any:
        same = self._equals(other)
        return same if same is NotImplemented else not same

    def __hash__(self) -> int:
        if self.dims is None:
            return hash(None)
        if TRACING.get() is None:
            return hash(tuple([dim if isinstance(dim, int) or dim.is_named else None for dim in self.dims]))
        return hash(tuple([None if is_wildcard(dim) else dim for dim in self.dims]))

    def __str__(self) -> str:
        return "?" if self.dims is None else f"[{','.join(map(str, self.dims))}]"

    def __repr__(self) -> str:
        return f"Shape({str(self)!r})"


def as_shape(value: ShapeLike) -> Shape:
    return value if isinstance(value, Shape) else Shape(value)
