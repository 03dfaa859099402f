"""Nests of tensors: lists, tuples, dicts, records that hold arrays, and composites such as `RaggedTensor`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from opreg.errors import DTypeError
from opreg.graph.records import RecordLayout, fields_of, is_record, new_record, static_names, typed_key
from opreg.schema.dtypes import DType
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec

if TYPE_CHECKING:
    from opreg.graph.node import Tensor
    from opreg.graph.types import Dense

# None for a leaf; otherwise (type, static data, children).
Structure: TypeAlias = "tuple[type, Hashable, tuple[Structure, ...]] | None"


class Composite:
    """A value made of several tensors, which passes whole through feeds, fetches, functions and gradients."""

    __slots__ = ()
    __array_ufunc__ = None

    def _flatten(self) -> tuple[Sequence[Any], Hashable]:
        """The component tensors, and the static data that `_rebuild` needs. The first holds the values."""
        raise NotImplementedError

    @classmethod
    def _rebuild(cls, static: Any, components: Sequence[Any]) -> Self:
        """The inverse of `_flatten`, with no checks."""
        raise NotImplementedError

    @classmethod
    def _declare_input(cls, dtype: DType, shape: Shape, name: str | None) -> Composite | None:
        """An input of the current graph, if this kind of value is the one for a shape with a ragged dim."""
        return None

    def _trace_shapes(self, name: str) -> Sequence[Shape] | None:
        """Symbolic shapes for the components of an argument called `name`; None gives each dim its own symbol."""
        return None

    def _feed(self, value: Any) -> Sequence[Any]:
        """What to feed to each component of this graph input, given the user's `value`."""
        if not isinstance(value, type(self)) or value._flatten()[1] != self._flatten()[1]:
            raise DTypeError(f"expected a {type(self).__name__} like {self}, got {value!r:.200}")
        return value._flatten()[0]

    def _to_tensor(self) -> Dense:
        """The dense tensor that stands for this value as an op's input."""
        raise DTypeError(f"a {type(self).__name__} cannot stand for a dense tensor")

    def _as_gradient(self, grad: Tensor | Composite) -> Composite:
        """The gradient of this value, given that of its first component."""
        components, static = self._flatten()
        return self._rebuild(static, [grad._to_tensor() if isinstance(grad, Composite) else grad, *components[1:]])


class CompositeSpec(TensorSpec):
    """An entry of an input signature that says more of a composite than its shape and dtype do."""

    __slots__ = ()

    def _placeholder(self, name: str) -> object:
        """The input of the current graph that this stands for."""
        raise NotImplementedError


def _is_tensor(leaf: object) -> bool:
    return isinstance(leaf, TensorSpec) or (hasattr(leaf, "__array__") and not isinstance(leaf, type | Shape))


def split_record(value: object) -> tuple[list[Any], RecordLayout] | None:
    """The fields that hold tensors, if `value` is a record with any. One with only NumPy's scalars is a setting."""
    if type(value) is np.ndarray or not is_record(value):
        return None
    fields, static = fields_of(value), static_names(value)
    tensors = {name: list(filter(_is_tensor, leaves_of(x))) for name, x in fields.items() if name not in static}
    if all(isinstance(tensor, np.generic) for found in tensors.values() for tensor in found):
        return None
    names = tuple(name for name, found in tensors.items() if found)
    others = {name: x for name, x in fields.items() if name not in names}
    return [fields[name] for name in names], RecordLayout(names, others, typed_key(others))


def _join_record(kind: type, layout: RecordLayout, children: Iterable[object]) -> Any:
    return new_record(kind, {**layout.others, **dict(zip(layout.children, children, strict=True))})


def flatten(nest: object, leaves: list[Any]) -> Structure:
    """Appends the leaves of `nest`, and returns what `rebuild` needs to put them back."""
    static: Hashable = None
    if isinstance(nest, Composite):
        children, static = nest._flatten()
    elif isinstance(nest, list | tuple):
        children = nest
    elif isinstance(nest, dict):
        children, static = list(nest.values()), tuple(nest)
    elif (record := split_record(nest)) is not None:
        children, static = record
    else:
        leaves.append(nest)
        return None
    return type(nest), static, tuple([flatten(child, leaves) for child in children])


def rebuild(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _rebuild(structure, iter(leaves))


def _rebuild(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind: Any = structure[0]
    children = [next(leaves) if child is None else _rebuild(child, leaves) for child in structure[2]]
    if issubclass(kind, Composite):
        return kind._rebuild(structure[1], children)
    if isinstance(structure[1], RecordLayout):
        return _join_record(kind, structure[1], children)
    if issubclass(kind, dict):
        return dict(zip(structure[1], children, strict=True))  # type: ignore[call-overload]
    return kind(*children) if hasattr(kind, "_fields") else kind(children)


def leaves_of(nest: object) -> list[Any]:
    leaves: list[Any] = []
    flatten(nest, leaves)
    return leaves


def map_leaves(function: Callable[[Any], Any], nest: object) -> Any:
    leaves: list[Any] = []
    structure = flatten(nest, leaves)
    return rebuild(structure, map(function, leaves))


def map_values(function: Callable[[Any], Any], nest: object) -> Any:
    """Like `map_leaves`, but a composite is passed whole."""
    if isinstance(nest, dict):
        return {key: map_values(function, value) for key, value in nest.items()}
    if isinstance(nest, list | tuple):
        items = [map_values(function, item) for item in nest]
        return type(nest)(*items) if hasattr(nest, "_fields") else type(nest)(items)
    if not isinstance(nest, Composite) and (record := split_record(nest)) is not None:
        return _join_record(type(nest), record[1], [map_values(function, child) for child in record[0]])
    return function(nest)
