"""The tensors that stand for a ragged input of a graph or a traced function, and what is fed to them."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from opreg.errors import AlreadyExistsError, DTypeError, InvalidArgumentError, ShapeError
from opreg.graph import Dense, Graph, Tensor, current_graph
from opreg.graph.conversion import as_dense
from opreg.ops.ragged.levels import Levels, as_tensor, flat_of, partitions_of, peel, ragged_rank, rank
from opreg.ops.ragged.naming import VALUES_SUFFIX, unused_name
from opreg.ops.ragged.nested_lists import read_lists
from opreg.ops.ragged.partitions import SPLITS_SUFFIX, Partition, Splits, Uniform, as_label
from opreg.ops.ragged.sizes import INT64, regroup
from opreg.ops.types import Operand
from opreg.schema import DType
from opreg.shapes import Dim, DimLike, Shape

L = TypeVar("L", bound=Levels)


def is_ragged_dim(dim: DimLike) -> bool:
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


def declare_input(
    kind: type[L], dtype: DType, shape: Shape, name: str | None, splits_dtype: DType = INT64, is_open: bool = False
) -> L:
    """A ragged input of the current graph. If it `is_open`, any number of axes may follow those of `shape`."""
    graph = current_graph()
    if graph is None:
        raise InvalidArgumentError("a placeholder needs a graph: call it inside `with opreg.Graph():`")
    if is_ragged_dim(shape[0]):
        raise ShapeError(f"the first dim counts the rows, so it cannot be ragged, got {shape}")
    stem = unused_name(graph, name or "ragged", VALUES_SUFFIX)
    depth = max(axis for axis, dim in enumerate(shape) if is_ragged_dim(dim))
    rows, nested = shape[0], []
    if isinstance(rows, Dim) and not rows.is_named:
        rows = graph.symbols.declare_input(Shape([rows]), stem)[0]
    for axis in range(1, depth + 1):
        dim = shape[axis]
        if isinstance(dim, Dim) and dim.is_ragged:
            label = next(iter(dim.symbols)).name or as_label(f"{graph.scope}{stem}_{axis}")
            nested.append(_shared_splits(graph, label, rows, splits_dtype))
            rows = Dim.symbol(f"{label}_total")
        else:
            nested.append(graph.declare_input(Shape([rows, dim, 0]), splits_dtype, f"{stem}_rows{axis}"))
            rows = nested[-1].shape[:2].num_elements()
    flat = graph.declare_input(Shape() if is_open else [rows] + shape[depth + 1 :], dtype, stem + VALUES_SUFFIX)
    graph.composites[graph.scope + stem] = result = kind._rebuild(None, list(map(as_dense, [flat, *nested])))
    return result


def trace_shapes(x: Levels, name: str) -> list[Shape]:
    """Symbolic shapes for the parts of an argument. The symbol for a ragged axis counts all its items."""
    sizes = (Dim.symbol(f"{name}_{axis}") for axis in range(rank(x)))
    rows: DimLike = next(sizes)
    shapes = []
    for partition, size in zip(partitions_of(x), sizes, strict=False):
        is_uniform = isinstance(partition, Uniform)
        shapes.append(Shape([rows, size, 0] if is_uniform else [rows + 1]))
        rows = rows * size if is_uniform else size
    return [Shape([rows, *sizes]), *shapes]


def _as_uniform(partition: Partition, declared: DimLike, axis: int) -> Uniform:
    if isinstance(partition, Uniform):
        return partition
    lengths = partition.lengths()
    width = int(lengths[0]) if len(lengths) else declared if isinstance(declared, int) else 0
    for row in np.flatnonzero(lengths != width)[:1]:
        raise ShapeError(f"axis {axis} is not ragged, but was fed rows of lengths {width} and {lengths[row]}")
    return Uniform.of(len(lengths), width, partition.dtype)


def feed(target: Levels, value: Operand) -> list[Dense]:
    """The parts of `value`, a ragged tensor, nested lists or an array, laid out as those of the input `target`."""
    wanted, shape = partitions_of(target), target.shape
    if isinstance(value, list | tuple):
        outer, scalars = read_lists(value, target.dtype, None if shape.rank is None else shape.rank - 1, None, INT64)
        value = target._nest(outer, scalars) if outer else scalars
    x = as_tensor(value)
    if isinstance(flat_of(x), Tensor):
        raise DTypeError(f"a feed is data, got {x!r}")
    if rank(x) <= len(wanted) or shape.rank not in (None, x.ndim):
        raise ShapeError(f"a ragged input of shape {shape} was fed the shape {Shape(x.shape)}")
    nested, values = peel(x, max(len(wanted), ragged_rank(x)), wanted[0].dtype)
    flat = flat_of(values)
    for axis in range(len(nested), len(wanted), -1):
        dense_axis = _as_uniform(nested.pop(), shape[axis], axis)
        flat = regroup(flat, 1, [dense_axis.nrows, dense_axis.width])
    nested = [
        _as_uniform(found, shape[axis], axis) if isinstance(own, Uniform) else Splits(found.splits())
        for axis, (own, found) in enumerate(zip(wanted, nested, strict=True), 1)
    ]
    return [flat, *(partition.astype(wanted[0].dtype).tensor for partition in nested)]
