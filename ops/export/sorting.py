"""Sorting, searching and distinct values, on ONNX's TopK, which is stable."""

from __future__ import annotations

import math

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.export.calling import converted, form, onnx, onnx_outputs
from opreg.ops.export.common import (
    Int,
    arange,
    branch,
    concat,
    count,
    cut,
    filled,
    flat,
    is_float,
    loop,
    reshaped,
    scatter,
    shape,
    size,
    take,
    true_positions,
    vector,
    where,
)
from opreg.ops.onnx.common import FLOAT32, INT64, dtype_of, widened
from opreg.schema.dtypes import STRING


def _order(x: Tensor, descending: bool = False, k: Int | None = None) -> Tensor:
    """The first `k` positions along the last axis, in sorted order. NaN counts as the largest."""
    if x.dtype == STRING:  # TopK takes numbers only.
        x = reshaped(onnx_outputs("Unique", flat(x), num_outputs=3)[2], shape(x))
    if is_float(x):
        x = widened(x)
        x = where(raw.IsNan(x), math.inf, raw.Minimum(x, np.finfo(dtype_of(x)).max))
    length = vector(size(x, -1) if k is None else k)
    # ONNX Runtime divides by the number of rows.
    return branch(
        count(x) > 0,
        lambda: onnx_outputs("TopK", x, length, largest=int(descending))[1],
        lambda: filled(0, shape(x, 0, -1), length),
    )


def _pick(x: Tensor, positions: Tensor) -> Tensor:
    return onnx("GatherElements", x, positions, axis=-1)


form("Sort")(lambda op: _pick(op.inputs[0], _order(op.inputs[0], op.attr("descending"))))
form("ArgSort")(lambda op: converted(_order(op.inputs[0], op.attr("descending")), op.attr("index_type")))


@form("TopKV2")
def top_k(op: Node) -> tuple[Tensor, Tensor]:
    x, k = op.inputs
    positions = _order(x, descending=True, k=k)
    return _pick(x, positions), converted(positions, op.attr("index_type"))


@form("LexicalArgSort")
def lexical_arg_sort(op: Node) -> Tensor:
    (rows,) = op.inputs

    def by_column(number: Tensor, order: Tensor) -> list[Tensor | bool]:
        return [True, take(order, _order(take(take(rows, -1 - number, 1), order)))]

    return loop(size(rows, 1), True, [arange(size(rows))], by_column)[0]


@form("LowerBound UpperBound")
def search(op: Node) -> Tensor:
    """Sorts both together. Whichever should come first among equals is put first."""
    (known, wanted), is_lower = op.inputs, op.type == "LowerBound"
    order = _order(concat(wanted, known, axis=-1) if is_lower else concat(known, wanted, axis=-1))
    is_known = order >= size(wanted, -1) if is_lower else order < size(known, -1)
    counts = onnx("ScatterElements", order, order, raw.Cumsum(converted(is_known, INT64), -1), axis=-1)
    found = cut(counts, 0, size(wanted, -1), -1) if is_lower else cut(counts, size(known, -1), axis=-1)
    return converted(found, op.attr("out_type"))


def _groups(x: Tensor) -> list[Tensor]:
    """Where each distinct element first stands, the number of each element's group, and the groups' sizes."""
    if is_float(x):  # Each NaN is distinct, which a runtime's table of floats cannot hold.
        order = _order(x)
        ranked = take(x, order)
        steps = converted(raw.NotEqual(ranked, cut(concat(cut(ranked, 0, 1), ranked), 0, -1)), INT64)
        x = scatter(order, order, raw.Cumsum(steps, 0), "none")
    return onnx_outputs("Unique", x, sorted=0, num_outputs=4)[1:]


@form("Unique UniqueWithCounts")
def unique(op: Node) -> list[Tensor]:
    firsts, *numbers = _groups(op.inputs[0])
    return [take(op.inputs[0], firsts), *(converted(x, op.attr("out_idx")) for x in numbers)]


@form("ListDiff")
def list_diff(op: Node) -> tuple[Tensor, Tensor]:
    x, y = op.inputs
    firsts, groups, _ = _groups(concat(y, x))
    kept = true_positions(take(firsts, cut(groups, size(y))) >= size(y))
    return take(x, kept), converted(kept, op.attr("out_idx"))


@form("BatchNonMaxSuppression")
def non_max_suppression(op: Node) -> Tensor:
    """ONNX has it for float32 alone."""
    boxes, scores, most, *thresholds = op.inputs
    limits = [onnx("Unsqueeze", converted(x, FLOAT32), [0]) for x in thresholds]
    return onnx("NonMaxSuppression", converted(boxes, FLOAT32), converted(scores, FLOAT32), vector(most), *limits)
