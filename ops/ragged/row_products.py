"""Products along the rows of ragged tensors, and of matrices that differ in size. Each costs what its rows hold."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import sizes_of
from opreg.ops.ragged.row_partitions import ROW_SPLITS_INPUT, SPLITS_ATTR
from opreg.ops.types import Gradients
from opreg.registry import declare_op, gradient
from opreg.transforms import decomposition

declare_op(
    "RaggedMatMul",
    [
        "a: T  # A vector, in which matrix i has `rows[i]*depths[i]` elements, row after row.",
        "b: T  # Likewise, with `depths[i]*columns[i]`.",
        "rows: int64",
        "depths: int64",
        "columns: int64",
    ],
    ["product: T"],
    ["T: numbertype", "transpose_a: bool = false  # Each matrix is stored transposed.", "transpose_b: bool = false"],
    doc="The products of pairs of matrices that lie end to end in `a` and `b`, end to end in a vector.",
)
declare_op(
    "RaggedCumprod",
    ["values: T", ROW_SPLITS_INPUT],
    ["output: T"],
    ["T: numbertype", SPLITS_ATTR, "exclusive: bool = false", "reverse: bool = false"],
    doc="`Cumprod` along the first axis of `values`, starting afresh in each row.",
)
declare_op(
    "RaggedDiscountedCumsum",
    ["values: T", "factors: T  # With the shape of `values`.", ROW_SPLITS_INPUT],
    ["output: T"],
    ["T: {half, float, double}", SPLITS_ATTR, "reverse: bool = false"],
    doc="`DiscountedCumsum` along the first axis of `values`, starting afresh in each row.",
)


@gradient("RaggedMatMul")
def ragged_matmul_grad(op: Node, grad: Tensor) -> Gradients:
    a, b, m, k, n = op.inputs
    flip_a, flip_b = op.attr("transpose_a"), op.attr("transpose_b")
    if flip_a:
        d_a = raw.RaggedMatMul(b, grad, k, n, m, transpose_a=flip_b, transpose_b=True)
    else:
        d_a = raw.RaggedMatMul(grad, b, m, n, k, transpose_b=not flip_b)
    if flip_b:
        d_b = raw.RaggedMatMul(grad, a, n, m, k, transpose_a=True, transpose_b=flip_a)
    else:
        d_b = raw.RaggedMatMul(a, grad, k, m, n, transpose_a=not flip_a)
    return raw.CheckCount(d_a, sizes_of(a)[0]), raw.CheckCount(d_b, sizes_of(b)[0]), None, None, None


def _items(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For runs of these lengths, each item's run and its place in it."""
    splits = raw.RowLengthsToSplits(counts, out_type="int64")
    runs = raw.RowSplitsToSegmentIds(splits)
    return runs, raw.Range(0, sizes_of(runs)[0], 1) - raw.GatherV2(splits, runs, 0)


@decomposition("RaggedMatMul")
def sum_all_products(op: Node) -> Tensor:
    """For formats that have no such op. The kernels never form these products."""
    a, b, rows, depths, columns = op.flat_inputs
    pair, place = _items(rows * columns)
    m, k, n = (raw.GatherV2(sizes, pair, 0) for sizes in (rows, depths, columns))
    result, step = _items(k)

    def factors(x: Tensor, counts: Tensor, first: Tensor, stride: Tensor) -> Tensor:
        starts = raw.GatherV2(raw.Cumsum(counts, 0, exclusive=True), pair, 0) + first
        return raw.GatherV2(x, raw.GatherV2(starts, result, 0) + step * raw.GatherV2(stride, result, 0), 0)

    i, j, one = place // n, place % n, raw.OnesLike(place)
    left = factors(a, rows * depths, *((i, m) if op.attr("transpose_a") else (i * k, one)))
    right = factors(b, depths * columns, *((j * k, one) if op.attr("transpose_b") else (j, n)))
    return raw.UnsortedSegmentSum(left * right, result, sizes_of(pair)[0])


@decomposition("RaggedCumprod")
def padded_cumprod(op: Node) -> Tensor:
    """For formats that have no such op. The kernel does not pad."""
    values, splits = op.flat_inputs
    padded = raw.RaggedTensorToTensor(
        -1, values, np.ones((), values.dtype), [splits], row_partition_types=["ROW_SPLITS"]
    )
    products = raw.Cumprod(padded, 1, exclusive=op.attr("exclusive"), reverse=op.attr("reverse"))
    return raw.CheckCount(raw.TensorToRagged(products, splits), sizes_of(values)[0])


@gradient("RaggedCumprod")
def ragged_cumprod_grad(op: Node, grad: Tensor) -> Gradients:
    (x, splits), reverse = op.inputs, op.attr("reverse")
    if op.attr("exclusive"):
        return op.outputs[0] * raw.RaggedDiscountedCumsum(grad, x, splits, reverse=not reverse), None
    later = raw.RaggedDiscountedCumsum(grad * x, x, splits, reverse=not reverse)
    return raw.RaggedCumprod(x, splits, exclusive=True, reverse=reverse) * (grad + later), None


@gradient("RaggedDiscountedCumsum")
def ragged_discounted_cumsum_grad(op: Node, grad: Tensor) -> Gradients:
    d_values = raw.RaggedDiscountedCumsum(grad, *op.inputs[1:], reverse=not op.attr("reverse"))
    return d_values, d_values * op.outputs[0], None
