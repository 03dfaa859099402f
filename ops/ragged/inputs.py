"""Ragged inputs of graphs and traced functions, and what is fed to them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from opreg.errors import AlreadyExistsError, DTypeError, InvalidArgumentError, ShapeError
from opreg.graph import Composite, Graph, Tensor, current_graph
from opreg.graph import placeholder as dense_placeholder
from opreg.ops.ragged import partitions
from opreg.ops.ragged.levels import as_tensor, assemble, flat_of, partitions_of, peel
from opreg.ops.ragged.literals import constant
from opreg.ops.ragged.naming import VALUES_SUFFIX, unused_name
from opreg.ops.ragged.partitions import SPLITS_SUFFIX, Partition
from opreg.ops.ragged.sizes import INT64, index_dtype, regroup
from opreg.schema import DType, as_dtype
from opreg.shapes import Dim, DimLike, Shape, ShapeLike, TensorSpec
from opreg.shapes.shape import is_wildcard


def _is_ragged_dim(dim: DimLike) -> bool:
    return isinstance(dim, Dim) and dim.is_ragged


def _shared_splits(graph: Graph, name: str, rows: DimLike, dtype: DType) -> Tensor:
    """The one input that holds the splits of the partition `name`, whatever the name scope."""
    node = graph._node_names.get(name + SPLITS_SUFFIX)
    if node is None:
        scope, graph.scope = graph.scope, ""
        try:
            return graph.declare_input(Shape([rows + 1]), dtype, name + SPLITS_SUFFIX)
        finally:
            graph.scope = scope
    if node.type != "Placeholder" or node.flat_outputs[0].ndim != 1:
        raise AlreadyExistsError(f"the partition ({name}) needs the name {node.name!r}, which another node has")
    splits = node.flat_outputs[0]
    if splits.dtype != dtype:
        raise DTypeError(f"the partition ({name}) already has {splits.dtype} splits")
    own = splits.shape[0] - 1
    if isinstance(rows, Dim) and not rows.is_named:
        return splits
    if isinstance(rows, Dim) and (symbol := rows.as_symbol) and symbol.name:
        graph.symbols.named.setdefault(symbol.name, own)
    if not (declared := graph.symbols.declare_input(Shape([rows]), name)).is_compatible_with([own]):
        raise ShapeError(f"the partition ({name}) has {own} rows, but is declared here with {rows}")
    if not declared.is_provably_equal(Shape([own])):
        splits.set_shape([rows + 1])
    return splits


def _declare(dtype: DType, shape: Shape, name: str | None, splits_dtype: DType = INT64) -> Any:
    graph = current_graph()
    if graph is None:
        raise InvalidArgumentError("a placeholder needs a graph: call it inside `with opreg.Graph():`")
    if _is_ragged_dim(shape[0]):
        raise ShapeError(f"the first dim counts the rows, so it cannot be ragged, got {shape}")
    stem = unused_name(graph, name or "ragged", VALUES_SUFFIX)
    depth = max(axis for axis, dim in enumerate(shape) if _is_ragged_dim(dim))
    rows, nested = shape[0], []
    if isinstance(rows, Dim) and not rows.is_named:
        rows = graph.symbols.declare_input(Shape([rows]), stem)[0]
    for axis in range(1, depth + 1):
        dim = shape[axis]
        if isinstance(dim, Dim) and dim.is_ragged:
            label = next(iter(dim.symbols)).name or partitions.as_label(f"{graph.scope}{stem}_{axis}")
            nested.append(_shared_splits(graph, label, rows, splits_dtype))
            rows = Dim.symbol(f"{label}_total")
        else:
            nested.append(graph.declare_input(Shape([rows, dim, 0]), splits_dtype, f"{stem}_rows{axis}"))
            rows = nested[-1].shape[:2].num_elements()
    flat = graph.declare_input([rows] + shape[depth + 1 :], dtype, stem + VALUES_SUFFIX)
    graph.composites[graph.scope + stem] = result = assemble(flat, tuple(nested))
    return result


class _RaggedInputs(Composite):
    @classmethod
    def _declare_input(cls, dtype: DType, shape: Shape, name: str | None) -> Composite:
        declared: Composite = _declare(dtype, shape, name)
        return declared


def placeholder(
    dtype: Any,
    ragged_rank: int | ShapeLike = None,
    value_shape: ShapeLike = None,
    name: str | None = None,
    *,
    shape: ShapeLike = None,
    row_splits_dtype: Any = INT64,
) -> Any:
    """A ragged input of the current graph, given a shape such as `"[batch,(words),64]"`.

    As in TensorFlow, it may be given a `ragged_rank` instead, and the shape of one value if that is not a scalar.
    """
    if isinstance(ragged_rank, int | np.integer):
        if ragged_rank < 0 or shape is not None:
            raise InvalidArgumentError("a ragged placeholder takes a shape, or a ragged_rank that is at least 0")
        found = Shape([None, *(Dim.ragged() for _ in range(ragged_rank))]) + (value_shape or [])
    else:
        found = Shape(ragged_rank if shape is None else shape)
    if ragged_rank == 0:
        return dense_placeholder(dtype, value_shape, name)
    if not any(map(_is_ragged_dim, found.dims or ())):
        raise ShapeError(f"a ragged placeholder needs a ragged dim, as in '[batch,(words)]', got {found}")
    return _declare(as_dtype(dtype), found, name, index_dtype(row_splits_dtype))


def RaggedTensorSpec(shape: ShapeLike, dtype: Any = "float32", ragged_rank: int | None = None) -> TensorSpec:
    """The `TensorSpec` in which each None among the `ragged_rank` axes after the first, by default all, is ragged."""
    dims = list(Shape(shape))
    depth = len(dims) - 1 if ragged_rank is None else ragged_rank
    if not 0 <= depth < len(dims):
        raise ShapeError(f"ragged_rank must be in [0, {len(dims)}) for the shape {Shape(dims)}, got {depth}")
    return TensorSpec([Dim.ragged() if 0 < i <= depth and is_wildcard(d) else d for i, d in enumerate(dims)], dtype)


def trace_shapes(x: Any, name: str) -> list[Shape]:
    """Symbolic shapes for the parts of an argument. The symbol for a ragged axis counts all its items."""
    sizes = (Dim.symbol(f"{name}_{axis}") for axis in range(x.ndim))
    rows: DimLike = next(sizes)
    shapes = []
    for partition, size in zip(partitions_of(x), sizes, strict=False):
        is_uniform = partitions.is_uniform(partition)
        shapes.append(Shape([rows, size, 0] if is_uniform else [rows + 1]))
        rows = rows * size if is_uniform else size
    return [Shape([rows, *sizes]), *shapes]


def _as_uniform(partition: Partition, declared: DimLike, axis: int) -> Partition:
    if partitions.is_uniform(partition):
        return partition
    lengths = partitions.lengths(partition)
    width = int(lengths[0]) if len(lengths) else declared if isinstance(declared, int) else 0
    for row in np.flatnonzero(lengths != width)[:1]:
        raise ShapeError(f"axis {axis} is not ragged, but was fed rows of lengths {width} and {lengths[row]}")
    return partitions.uniform(len(lengths), width, partition.dtype)


def feed(target: Any, value: Any) -> Sequence[Any]:
    """The parts of `value`, a ragged tensor, nested lists or an array, laid out as those of the input `target`."""
    wanted, shape = partitions_of(target), target.shape
    if isinstance(value, list | tuple):
        value = constant(value, target.dtype, None if shape.rank is None else shape.rank - 1)
    value = as_tensor(value)
    if isinstance(flat_of(value), Tensor):
        raise DTypeError(f"a feed is data, got {value!r}")
    if value.ndim <= len(wanted) or shape.rank not in (None, value.ndim):
        raise ShapeError(f"a ragged input of shape {shape} was fed the shape {Shape(value.shape)}")
    nested, flat = peel(value, max(len(wanted), len(partitions_of(value))), wanted[0].dtype)
    for axis in range(len(nested), len(wanted), -1):
        flat = regroup(flat, 1, list(_as_uniform(nested.pop(), shape[axis], axis).shape[:2]))
    nested = [
        _as_uniform(found, shape[axis], axis) if partitions.is_uniform(own) else partitions.splits(found)
        for axis, (own, found) in enumerate(zip(wanted, nested, strict=True), 1)
    ]
    return flat, *(partitions.cast(partition, wanted[0].dtype) for partition in nested)
