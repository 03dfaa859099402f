"""Ops whose sizes depend on data. Each gives a named symbol, with its bounds."""

from __future__ import annotations

from typing import Any

import numpy as np

from opreg.registry.binding import Identity
from opreg.shape_fns.onnx.common import INT64, as_size, data_size, expect, expect_single, listed, measured, rule, single
from opreg.shape_fns.rules.array import with_dim
from opreg.shape_fns.values.contents import Mask, Span
from opreg.shape_fns.values.tensors import is_data, is_plain
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec, dim_max, dim_min
from opreg.shapes.dim import is_same
from opreg.shapes.spec import is_small


def _most(shape: Shape) -> DimLike | None:
    return None if shape.dims is None else shape.num_elements()


def _count_nonzero(c: InferenceContext, spec: TensorSpec) -> DimLike:
    """Exporters index by one mask many times, and every use has the same count."""
    if not c.is_run and spec.is_constant and is_plain(spec.dtype) and spec.value is not None:
        return int(np.count_nonzero(spec.value))
    if isinstance(spec.content, Span) and c.prove(spec.content.least > 0):
        return spec.shape.num_elements()  # Before opset 11, `arange(n)` is the NonZero of n ones.
    return measured(c, Identity(spec.content.origin if isinstance(spec.content, Mask) else spec), _most(spec.shape))


@rule("NonZero")
def non_zero_shape(c: InferenceContext) -> TensorSpec:
    spec = c.specs[0]
    # Runtimes differ on a scalar: NumPy's rule gives no rows, and ONNX Runtime one.
    shape = Shape([spec.shape.rank or None, _count_nonzero(c, spec)])
    is_known = c.hint(0) is not None and is_small(shape) and spec.is_constant and is_plain(spec.dtype)
    span = Span(0, shape[1] - 1) if spec.shape.rank == 1 and is_same(shape[1], spec.shape[0]) else None
    return TensorSpec.of(shape, None, np.array(np.nonzero(spec.value), INT64) if is_known else None, span)


@rule("Compress")
def compress_shape(c: InferenceContext) -> Shape:
    shape, axis = c.input("input"), c.attr("axis")
    length = c.with_rank(c.input("condition"), 1)[0]
    if axis is None:
        shape, axis = Shape([shape.num_elements()]), 0
    if shape.dims is None:
        return Shape(None)
    axis = c.axis(axis, len(shape))
    # ONNX Runtime ignores the conditions past the end of the axis.
    count = _count_nonzero(c, c.specs[1]) if c.prove(length <= shape[axis]) else data_size(c, shape[axis])
    return with_dim(shape, axis, count)


@rule("Unique")
def unique_shape(c: InferenceContext) -> tuple[Any, ...]:
    shape, axis = c.input(0), c.attr("axis")
    if axis is None:
        shape, axis = Shape([shape.num_elements()]), 0
    axis = axis if shape.dims is None else c.axis(axis, len(shape))
    count = data_size(c, shape[axis] if shape.dims else None, least=1 if c.prove(shape[axis] > 0) else 0)
    return listed(c, with_dim(shape, axis, count), Shape([count]), Shape([shape[axis]]), Shape([count]))


@rule("TopK")
def top_k_shape(c: InferenceContext) -> tuple[Shape, Shape]:
    shape = c.with_rank_at_least(c.input(0), 1)
    k = single(c, "K") if len(c.specs) > 1 else c.attr("k")
    if shape.dims is not None:
        axis = c.axis(c.attr("axis"), len(shape))
        c.require(k <= shape[axis], f"k is {k}, which must not exceed axis {axis} of {shape}")
        shape = with_dim(shape, axis, as_size(c, k, "k", shape[axis] if is_data(k) else None))
    return shape, shape


@rule("NonMaxSuppression")
def non_max_suppression_shape(c: InferenceContext) -> Shape:
    boxes, scores = c.with_rank(c.input("boxes"), 3), c.with_rank(c.input("scores"), 3)
    batch, count, _ = expect(c, "boxes", [scores[0], scores[2], 4]) if scores.dims else boxes
    expect_single(c, "iou_threshold")
    expect_single(c, "score_threshold")
    limit = 0 if c.specs[2] is None else single(c, "max_output_boxes_per_class")
    per_class = count if is_data(limit) else dim_min(count, dim_max(limit, 0))
    return Shape([data_size(c, batch * scores[1] * per_class), 3])
