"""Ops of arithmetic that are formulas over other ops, and so need no kernels."""

from __future__ import annotations

import math

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_dtype_of, raw_op, sizes_of
from opreg.ops.math.segment import segment_sizes
from opreg.transforms import decomposition

# These two are linear in `x`, also at 0. Selecting 0 there would lose the slope, so `y` is replaced where it has none.


@decomposition("Xlogy")
def xlogy(op: Node) -> Tensor:
    x, y = op.flat_inputs
    return raw.MulNoNan(raw.Log(raw.SelectV2(raw.Equal(x, 0) & raw.Equal(y, 0), 1, y)), x)


@decomposition("Xdivy")
def xdivy(op: Node) -> Tensor:
    x, y = op.flat_inputs
    is_undefined = raw.Equal(x, 0) & (raw.Equal(y, 0) | raw.NotEqual(y, y))
    return x / raw.SelectV2(is_undefined, math.inf, y) + 0  # The sum turns -0 into 0.


@decomposition("SparseSegmentSqrtN")
@decomposition("SparseSegmentSqrtNWithNumSegments")
def sparse_segment_sqrt_n(op: Node) -> Tensor:
    data, indices, ids, *count = op.flat_inputs
    if data.dtype not in (np.float32, np.float64):  # A sum of halves could overflow where the result does not.
        data = raw.Cast(raw.Gather(data, indices), DstT="float32")
        indices = raw.Range(0, sizes_of(indices)[0], 1)
    total = raw_op(op.type.replace("SqrtN", "Sum"))(data, indices, ids, *count)
    return as_dtype_of(total / raw.Sqrt(segment_sizes(total, ids, sizes_of(total)[0])), op.attr("T"))
