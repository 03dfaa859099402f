"""Turns arrays, Python data, dims and lists of tensors into tensors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from opreg.errors import DTypeError, ShapeError
from opreg.graph import core_ops
from opreg.graph.composite import Composite
from opreg.graph.dim_tensors import dim_to_tensor
from opreg.graph.graph import CURRENT, Graph
from opreg.graph.node import Tensor, TensorComparison
from opreg.graph.scopes import within
from opreg.limits import MAX_RANK
from opreg.registry.binding import Untyped
from opreg.schema.arrays import Array, as_array, is_python_value
from opreg.schema.dtypes import DType, as_dtype, dtype_name
from opreg.shapes.dim import Dim
from opreg.shapes.shape import Shape, ShapeLike, as_shape

if TYPE_CHECKING:
    from opreg.graph.types import Dense, DTypeLike, TensorLike

_PLAIN = frozenset((int, float, bool, bytes, str))


def symbolic_parts(value: object, depth: int = 0) -> Iterator[Tensor | Dim]:
    """The tensors and dims inside `value`."""
    if isinstance(value, Tensor | Dim):
        yield value
    elif isinstance(value, TensorComparison):
        yield value.tensor
    elif isinstance(value, Composite | Shape):
        yield from symbolic_parts(list(value if isinstance(value, Shape) else value._flatten()[0]), depth)
    elif isinstance(value, list | tuple) and depth <= MAX_RANK and not _PLAIN.issuperset(map(type, value)):
        for item in value:
            yield from symbolic_parts(item, depth + 1)


def graph_for(values: object) -> Graph | None:
    """The current graph or, outside any, the one that a tensor among `values` belongs to."""
    return CURRENT.get() or next((x.graph for x in symbolic_parts(values) if isinstance(x, Tensor)), None)


def lift(graph: Graph | None, value: Any, near: Sequence[object] = ()) -> Any:
    """`value` as a tensor of `graph`, as an array if there is no graph, or as `Untyped` if it has no dtype.

    A dim is read from one of the tensors `near` it, where that is possible.
    """
    if isinstance(value, Composite):
        value = value._to_tensor()
    elif isinstance(value, TensorComparison):
        value = value.tensor
    elif isinstance(value, Shape):
        value = list(value)
    if isinstance(value, Tensor):
        return graph.adopt(value) if graph else value
    parts = [] if type(value) is np.ndarray else list(symbolic_parts(value))
    if not parts:
        if is_python_value(value):
            return Untyped(value, lambda dtype: _constant(graph, as_array(value, dtype)))
        return _constant(graph, as_array(value))
    if graph is None:
        raise ShapeError(f"{value} depends on a graph's inputs, so it has a value only inside that graph")
    if isinstance(value, Dim):
        return Untyped(0, lambda dtype: dim_to_tensor(graph, value, dtype or np.dtype(np.int32), near))
    # Beside tensors, a NumPy integer is a plain number, as in `[np.prod(sizes), opreg.size(x)]`.
    items = [lift(graph, item.item() if isinstance(item, np.integer) else item, near) for item in value]

    def pack(dtype: DType | None) -> Tensor:
        if dtype in (np.int32, np.int64) and all(type(item) in (int, Dim) for item in value):
            sizes = np.empty(len(value), object)
            sizes[:] = value
            if (known := graph.from_sizes(sizes, np.dtype(dtype))) is not None:
                return known
        packed: Tensor = core_ops.call(core_ops.PACK, [_settle(item, dtype) for item in items])
        return packed

    typed = [item for item in items if type(item) is not Untyped]
    return pack(typed[0].dtype) if typed else Untyped([item.sample for item in items], pack)


def _settle(item: Untyped | Dense, dtype: DType | None) -> Dense:
    if not isinstance(item, Untyped):
        return item
    converted: Dense = item.convert(as_array(item.sample).dtype if dtype is None else dtype)
    return converted


def as_dense(x: Tensor | Array) -> Dense:
    """`x` itself, with the static type of an op's result."""
    return x  # type: ignore[return-value]


def _constant(graph: Graph | None, array: Array, name: str | None = None) -> Dense:
    return as_dense(array if graph is None else graph.add_constant(graph.snapshots.take(array), name))


def _convert(
    graph: Graph | None, value: TensorLike, dtype: DType | None, dtype_hint: DTypeLike
) -> tuple[Dense, DType | None]:
    lifted = lift(graph, value)
    if type(lifted) is Untyped and dtype is None and dtype_hint is not None:
        with suppress(TypeError, ValueError):
            dtype = as_array(lifted.sample, as_dtype(dtype_hint)).dtype
    return _settle(lifted, dtype), dtype


def _identity(tensor: Tensor, name: str | None) -> Dense:
    return as_dense(core_ops.call(core_ops.IDENTITY, tensor, name=name))


def convert_to_tensor(
    value: TensorLike, dtype: DTypeLike = None, dtype_hint: DTypeLike = None, name: str | None = None
) -> Dense:
    """`value` as a dense tensor: an array, or a `Tensor` in a graph. It densifies `IndexedSlices`, and never casts.

    Python data takes `dtype_hint` if it fits.
    """
    if dtype is None and type(value) is np.ndarray and CURRENT.get() is None:
        return as_dense(as_array(value))
    dtype, graph = None if dtype is None else as_dtype(dtype), graph_for(value)
    tensor, dtype = within(graph, _convert)(graph, value, dtype, dtype_hint)
    if dtype is not None and tensor.dtype is not None and tensor.dtype != dtype:
        raise DTypeError(f"expected {dtype_name(dtype)}, got {dtype_name(tensor.dtype)}; use opreg.cast")
    return _identity(tensor, name) if name and graph else tensor


def constant(value: TensorLike, dtype: DTypeLike = None, shape: ShapeLike = None, name: str | None = None) -> Dense:
    """A copy of `value`: an array, or a Const in a graph. With `shape`, a scalar fills it and others are reshaped."""
    dtype = None if dtype is None else as_dtype(dtype)
    if next(symbolic_parts(value), None) is not None:
        if shape is not None:
            raise ShapeError("`shape` applies to data alone; use opreg.fill or opreg.reshape on tensors")
        return convert_to_tensor(value, dtype, name=name)
    value = list(value) if isinstance(value, Shape) else value
    array = as_array(value, dtype if is_python_value(value) else None)
    if dtype is not None and array.dtype != dtype:
        # Naming a dtype asks for the conversion, which still may not change an integer.
        array = as_array(array.tolist(), dtype).reshape(array.shape)
    if shape is not None:
        sizes = [int(dim) for dim in as_shape(shape)]
        if array.size not in (1, np.prod(sizes)):
            raise ShapeError(f"{array.size} values do not fill the shape {as_shape(shape)}")
        array = np.broadcast_to(array.reshape(()), sizes) if array.size == 1 else array.reshape(sizes)
    graph = CURRENT.get()
    if graph is not None and graph.control_inputs:  # A Const waits for nothing.
        return _identity(_constant(graph, array), name)
    return as_dense(array.copy()) if graph is None else _constant(graph, array, name)
