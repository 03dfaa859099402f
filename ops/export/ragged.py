"""The ops on flat values and row splits. Nothing is padded, and only a matrix product loops over rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_int64
from opreg.ops.export.calling import converted, form, formula
from opreg.ops.export.common import (
    arange,
    concat,
    cut,
    filled,
    flat,
    product,
    rank,
    reshaped,
    row_ids,
    running,
    scatter,
    shape,
    size,
    splits_of,
    take,
    true_positions,
    vector,
    where,
    with_trailing_axes,
)
from opreg.ops.export.reduction import discount
from opreg.ops.export.segment import finite_end, fold
from opreg.ops.onnx.common import INT64, is_integer, widened
from opreg.shapes import TensorSpec
from opreg.transforms import trace_body


def _lengths(splits: Tensor) -> Tensor:
    return cut(splits, 1) - cut(splits, 0, -1)


def _longest(splits: Tensor) -> Tensor:
    return raw.Max(vector(0, _lengths(splits)), 0)


def _rows_and_columns(splits: Tensor) -> tuple[Tensor, Tensor]:
    """For each value, its row and its index within that."""
    rows = row_ids(splits)
    return rows, arange(size(rows)) - take(as_int64(splits), rows)


def _ids_to_splits(ids: Tensor, rows: Tensor) -> Tensor:
    return splits_of(fold("sum", filled(1, shape(ids)), ids, rows))


formula("RowSplitsToLengths", _lengths)
form("RowLengthsToSplits")(lambda op: converted(splits_of(op.inputs[0]), op.attr("out_type")))
form("RowSplitsToSegmentIds")(lambda op: converted(row_ids(op.inputs[0]), op.attr("out_type")))
form("SegmentIdsToRowSplits")(lambda op: converted(_ids_to_splits(*op.inputs), op.attr("out_type")))


@form("RaggedPositions")
def ragged_positions(op: Node) -> Tensor:
    splits, rows, indices = map(as_int64, op.inputs)
    is_outside = (indices < 0) | (indices >= take(_lengths(splits), rows))
    # An index outside its row would read the next one. It makes this gather fail instead.
    return take(splits, rows) + indices + take(vector(0), converted(is_outside, INT64))


@form("RaggedGather")
def ragged_gather(op: Node) -> tuple[list[Tensor], Tensor]:
    nested, values, indices = op.inputs
    results = [arange(product(shape(indices, 0, axis)) + 1) * size(indices, axis) for axis in range(1, rank(indices))]
    rows = flat(indices)
    for level, splits in enumerate(map(as_int64, nested)):
        gathered = splits_of(take(_lengths(splits), rows))
        if level or rank(indices):  # A scalar index drops the outer level.
            results.append(gathered)
        shifts = take(cut(splits, 0, -1), rows) - cut(gathered, 0, -1)
        rows = take(shifts, row_ids(gathered)) + arange(take(gathered, -1))
    return [converted(splits, nested[0].dtype) for splits in results], take(values, rows)


@form("RaggedRange")
def ragged_range(op: Node) -> tuple[Tensor, Tensor]:
    sizes = shape(flat(op.inputs[0] + op.inputs[1] + op.inputs[2]))
    starts, limits, deltas = (filled(as_int64(x) if is_integer(x) else x, sizes) for x in op.inputs)
    steps = -((starts - limits) // deltas) if is_integer(starts) else raw.Ceil((limits - starts) / deltas)
    splits = splits_of(converted(raw.Maximum(steps, 0), INT64))
    rows, columns = _rows_and_columns(splits)
    wide = INT64 if is_integer(starts) else np.dtype(np.float64)
    values = converted(take(starts, rows), wide) + converted(columns, wide) * converted(take(deltas, rows), wide)
    return converted(splits, op.attr("Tsplits")), converted(values, op.inputs[0].dtype)


def _coordinates(nested: Sequence[Tensor]) -> list[Tensor]:
    """For each outer axis, the index of every flat value along it."""
    coordinates = list(_rows_and_columns(nested[0]))
    for splits in nested[1:]:
        rows, columns = _rows_and_columns(splits)
        coordinates = [*(take(indices, rows) for indices in coordinates), columns]
    return coordinates


def _bounding_shape(nested: Sequence[Tensor], values: Tensor) -> Tensor:
    return vector(size(nested[0]) - 1, *map(_longest, nested), shape(values, 1))


@form("RaggedTensorToTensor")
def to_tensor(op: Node) -> Tensor:
    wanted, values, default, tensors = op.inputs
    nested: list[Tensor] = []
    for position, (tensor, kind) in enumerate(zip(tensors, op.attr("row_partition_types"), strict=True)):
        if kind == "VALUE_ROWIDS":
            nested.append(_ids_to_splits(tensor, take(nested[-1], -1) if nested else tensors[position - 1]))
        elif kind == "ROW_SPLITS":
            nested.append(tensor)
    sizes = where(wanted < 0, _bounding_shape(nested, values), as_int64(wanted))
    positions, is_kept = filled(0, size(values)), filled(np.True_, size(values))
    for axis, indices in enumerate(_coordinates(nested)):
        positions, is_kept = positions * take(sizes, axis) + indices, is_kept & (indices < take(sizes, axis))
    kept = true_positions(is_kept)
    sources = scatter(
        filled(size(values), product(cut(sizes, 0, len(nested) + 1))), take(positions, kept), kept, "none"
    )
    return reshaped(take(concat(values, filled(default, 1, shape(values, 1))), sources), sizes)


@form("TensorToRagged")
def from_tensor(op: Node) -> Tensor:
    padded, splits = op.inputs
    return raw.GatherNd(padded, raw.Pack(_rows_and_columns(splits), axis=1))


@form("RaggedTensorToSparse")
def to_sparse(op: Node) -> tuple[Tensor, Tensor, Tensor]:
    nested, values = op.inputs
    inner = raw.Where(filled(np.True_, shape(values)))
    outer = take(raw.Pack(_coordinates(nested), axis=1), take(inner, 0, 1))
    return concat(outer, cut(inner, 1, axis=1), axis=1), flat(values), _bounding_shape(nested, values)


def _reduce_rows(values: Tensor, splits: Tensor, kind: str) -> Tensor:
    if_empty = (
        finite_end(np.dtype(values.dtype), kind) if kind in ("max", "min") else math.nan if kind == "mean" else None
    )
    return fold(kind, values, row_ids(splits, values), size(splits) - 1, if_empty)


form("RaggedReduce")(lambda op: _reduce_rows(op.inputs[0], op.inputs[1], op.attr("reduction")))
form("GatherReduce")(lambda op: _reduce_rows(take(*op.inputs[:2]), op.inputs[2], op.attr("reduction")))


@form("RaggedCumsum RaggedDiscountedCumsum")
def running_sum(op: Node) -> Tensor:
    """Differences of one long sum would lose small rows, and spread NaN."""
    *operands, splits = op.inputs
    backwards = vector([0] if op.attr("reverse") else [])
    rows = with_trailing_axes(row_ids(splits, operands[0]), operands[0])
    rows, *terms = (raw.ReverseV2(widened(x), backwards) for x in (rows, *operands))

    def within_rows(earlier: list[Tensor], later: list[Tensor]) -> list[Tensor]:
        joined = discount(earlier[1:], later[1:]) if len(terms) > 1 else [earlier[1] + later[1]]
        is_same_row = raw.Equal(earlier[0], later[0])
        return [later[0], *(where(is_same_row, x, own) for x, own in zip(joined, later[1:], strict=True))]

    totals = running(within_rows, [rows, *terms], _longest(splits))[1]
    if op.attrs.get("exclusive", True):
        previous = where(raw.Equal(cut(rows, 0, -1), cut(rows, 1)), cut(totals, 0, -1), 0)
        totals = concat(raw.ZerosLike(cut(totals, 0, 1)), previous)
    return converted(raw.ReverseV2(totals, backwards), operands[0].dtype)


@form("RaggedMatMul")
def ragged_matmul(op: Node) -> Tensor:
    """One real product per pair of matrices. The op's decomposition would hold all the terms of all the sums."""
    a, b, *sizes = op.inputs
    rows, depths, columns = map(as_int64, sizes)

    def multiply(m: Tensor, k: Tensor, n: Tensor, x: Tensor, y: Tensor) -> list[Tensor]:
        transposes = {name: op.attr(name) for name in ("transpose_a", "transpose_b")}
        left = reshaped(x, k, m) if op.attr("transpose_a") else reshaped(x, m, k)
        right = reshaped(y, n, k) if op.attr("transpose_b") else reshaped(y, k, n)
        return [flat(raw.MatMul(left, right, **transposes))]

    body = trace_body(multiply, [TensorSpec([], INT64)] * 3 + [TensorSpec([None], a.dtype)] * 2)
    lengths = [rows * depths, depths * columns]
    return raw.Scan([], [rows, depths, columns], [a, b], lengths, body=body, num_collected=1, joined=[0]).collected[0]
