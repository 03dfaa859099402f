"""Nests of tensors as the flat lists that bodies take and give."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import Composite, Dense, IndexedSlices, Node, convert_to_tensor
from opreg.graph.composite import Structure, flatten, leaves_of, map_values, rebuild
from opreg.schema.dtypes import dtype_name
from opreg.shapes import Shape

# A dense or ragged tensor, or lists, tuples and dicts of them. It comes from a user's function, so it is checked.
Nest: TypeAlias = object
N = TypeVar("N")


def values_of(nest: Nest) -> list[Dense]:
    """The leaves, among which a ragged tensor is one."""
    values: list[Dense] = []
    map_values(values.append, nest)
    return values


def with_values(nest: N, values: Iterable[object]) -> N:
    remaining = iter(values)
    rebuilt: N = map_values(lambda _: next(remaining), nest)
    return rebuilt


def _as_leaf(value: Dense) -> Dense | None:
    if isinstance(value, IndexedSlices):
        return convert_to_tensor(value)
    return None if isinstance(value, Node) else value  # An assertion has no value, as when it runs at once.


def as_tensors(nest: N, like: Nest = None) -> N:
    """With each leaf but None a tensor. A Python number takes the dtype of its counterpart in `like`, if it fits."""
    values = list(map(_as_leaf, values_of(nest)))
    hints = [getattr(value, "dtype", None) for value in values_of(like)]
    if len(hints) != len(values):
        hints = [None] * len(values)
    converted = [
        value if value is None or isinstance(value, Composite) else convert_to_tensor(value, dtype_hint=hint)
        for value, hint in zip(values, hints, strict=True)
    ]
    return with_values(nest, converted)


def arranged(nest: Nest, like: Nest) -> Nest:
    """`nest` with the containers of `like`, as far as it has their keys and lengths: a list may stand for a tuple."""
    if isinstance(like, Mapping) and isinstance(nest, Mapping) and like.keys() == nest.keys():
        return {key: arranged(nest[key], item) for key, item in like.items()}
    if isinstance(like, list | tuple) and isinstance(nest, list | tuple) and len(like) == len(nest):
        return rebuild((type(like), None, (None,) * len(like)), map(arranged, nest, like))
    return nest


class _Shown(str):
    __repr__ = str.__str__


def describe(nest: Nest) -> str:
    def show(value: Dense | None) -> _Shown:
        kind = "ragged " if isinstance(value, Composite) else ""
        return _Shown("None" if value is None else f"{kind}{dtype_name(value.dtype)}{Shape(value.shape)}")

    return str(map_values(show, nest))


class Layout:
    """Where the `tensors` lie in a `nest`, which has been through `as_tensors`."""

    def __init__(self, nest: Nest) -> None:
        self.nest = nest
        self._leaves: list[Dense | None] = []
        self._structure: Structure = flatten(nest, self._leaves)
        self.tensors = [leaf for leaf in self._leaves if leaf is not None]

    def rebuild(self, tensors: Sequence[object]) -> Nest:
        remaining = iter(tensors)
        return rebuild(self._structure, [None if leaf is None else next(remaining) for leaf in self._leaves])

    def match(self, nest: Nest, rule: str) -> Layout:
        """The layout of another nest, which the `rule` holds to this one's structure and dtypes."""
        other = Layout(as_tensors(arranged(nest, self.nest), self.nest))
        absent = [[leaf is None for leaf in layout._leaves] for layout in (self, other)]
        if other._structure != self._structure or absent[0] != absent[1] or self._kinds() != other._kinds():
            raise InvalidArgumentError(f"{rule} in structure, got {describe(self.nest)} and {describe(other.nest)}")
        for a, b in zip(self.tensors, other.tensors, strict=True):
            if a.dtype is not None and b.dtype is not None and a.dtype != b.dtype:
                raise DTypeError(f"{rule} in dtype, got {dtype_name(a.dtype)} and {dtype_name(b.dtype)}")
        return other

    def _kinds(self) -> list[list[int | None]]:
        """The ranks of each ragged tensor's partitions, which tell the uniform ones from the others."""
        return [[part.ndim for part in leaves_of(value)[1:]] for value in values_of(self.nest)]
