"""Ops that resample or rearrange images."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opreg.shape_fns.onnx.common import (
    FLOAT32,
    as_size,
    as_sizes,
    data_size,
    expect,
    numbers,
    optional,
    rule,
)
from opreg.shape_fns.rules.array import distinct_axes
from opreg.shape_fns.values import reals
from opreg.shape_fns.values.tensors import read_value
from opreg.shapes import DimLike, InferenceContext, Shape, equal


def _scaled(c: InferenceContext, size: DimLike, scale: Any) -> DimLike:
    """`floor(size * scale)`, which ONNX Runtime computes in float32. A power of two or a whole number is exact."""
    if isinstance(scale, float):
        c.require(0 < scale < math.inf, f"scales must be positive, got {scale}")
        if scale.is_integer():
            return size * int(scale)
        if math.frexp(scale)[0] == 0.5:
            return size // round(1 / scale)
        if isinstance(size, int) and size * scale < 2**63:
            return int(np.float32(size) * np.float32(scale))
    product = reals.multiply(FLOAT32, reals.convert(size, FLOAT32), scale)
    result = None if product is None else reals.whole(c, product, "floor")
    return data_size(c) if result is None else result


def _keeping_ratio(c: InferenceContext, old: list[DimLike], new: list[DimLike], policy: str) -> list[DimLike]:
    before, wanted = numbers(old), numbers(new)
    if before is None or wanted is None or 0 in before:
        return [data_size(c) for _ in old]
    pick = min if policy == "not_larger" else max
    scale = pick(np.float32(a) / np.float32(b) for a, b in zip(wanted, before, strict=True))
    return [int(float(scale * np.float32(size)) + 0.5) for size in before]


def _is_given(c: InferenceContext, name: str) -> bool | None:
    """An empty tensor stands for an absent input. None if its size is unknown."""
    shape = optional(c, name)
    return False if shape is None else c.prove(shape.num_elements() > 0)


def _upsampled(c: InferenceContext, scales: list[float]) -> Shape:
    """Before opset 9, the scales are attrs."""
    shape = c.with_rank(c.input(0), len(scales))
    return Shape([_scaled(c, size, scale) for size, scale in zip(shape, scales, strict=True)])


@rule("Resize Upsample")
def resize_shape(c: InferenceContext) -> Shape:
    if "scales" not in c.op_def.input_index:
        return _upsampled(c, c.attr("scales"))
    shape: Shape = c.input(0)
    has_scales, has_sizes = _is_given(c, "scales"), _is_given(c, "sizes")
    c.require(has_scales is None or has_scales != has_sizes, "exactly one of scales and sizes must be given")
    name, axes = "sizes" if has_sizes or has_scales is False else "scales", c.attr("axes", None)
    count = c.input(name).num_elements()
    if shape.dims is None and not axes and isinstance(count, int):
        shape = c.with_rank(shape, count)
    if shape.dims is None:
        return shape
    dims = list(shape)
    axes = distinct_axes(c, axes or range(len(dims)), len(dims))
    old = [dims[axis] for axis in axes]
    if has_scales or has_sizes:
        c.require(equal(count, len(axes)), f"{name} must have {len(axes)} entries, got {count}")
    if c.attr("coordinate_transformation_mode", "") == "tf_crop_and_resize" and _is_given(c, "roi"):
        expect(c, "roi", [2 * len(axes)])
    if has_sizes and (sizes := c.ints("sizes")) is not None:
        new = [as_size(c, size, "a size") for size in sizes]
        if (policy := c.attr("keep_aspect_ratio_policy", "stretch")) != "stretch":
            new = _keeping_ratio(c, old, new, policy)
    elif has_scales and (scales := read_value(c, "scales")) is not None:
        new = [_scaled(c, size, scale) for size, scale in zip(old, scales.ravel().tolist(), strict=True)]
    else:
        new = [data_size(c) for _ in axes]
    for axis, size in zip(axes, new, strict=True):
        dims[axis] = size
    return Shape(dims)


def _block_size(c: InferenceContext) -> int:
    block: int = c.attr("blocksize")
    c.require(block > 0, f"blocksize must be positive, got {block}")
    return block


@rule("DepthToSpace")
def depth_to_space_shape(c: InferenceContext) -> Shape:
    (batch, channels, height, width), block = c.with_rank(c.input(0), 4), _block_size(c)
    c.require(equal(channels % block**2, 0), f"{channels} channels do not split into blocks of {block} by {block}")
    return Shape([batch, channels // block**2, height * block, width * block])


@rule("SpaceToDepth")
def space_to_depth_shape(c: InferenceContext) -> Shape:
    (batch, channels, height, width), block = c.with_rank(c.input(0), 4), _block_size(c)
    for size in (height, width):
        c.require(equal(size % block, 0), f"the size {size} does not split into blocks of {block}")
    return Shape([batch, channels * block**2, height // block, width // block])


@rule("GridSample")
def grid_sample_shape(c: InferenceContext) -> Shape:
    x, grid = c.input("X"), c.input("grid")
    if (rank := grid.rank if x.rank is None else x.rank) is None:
        return Shape(None)
    x, grid = c.with_rank_at_least(c.with_rank(x, rank), 3), c.with_rank(grid, rank)
    grid = expect(c, "grid", x[:1] + grid[1:-1] + [rank - 2])
    return [grid[0], x[1]] + grid[1:-1]


@rule("AffineGrid")
def affine_grid_shape(c: InferenceContext) -> Shape:
    size = as_sizes(c, "size")
    if size.dims is None:
        return size
    c.require(len(size) in (4, 5), f"size must have 4 or 5 entries, got {size}")
    batch = expect(c, "theta", [size[0], len(size) - 2, len(size) - 1])[0]
    return [batch] + size[2:] + [len(size) - 2]


@rule("RoiAlign")
def roi_align_shape(c: InferenceContext) -> Shape:
    x, count = c.with_rank(c.input("X"), 4), c.with_rank(c.input("batch_indices"), 1)[0]
    c.require(min(c.attr("output_height"), c.attr("output_width")) > 0, "the output's sizes must be positive")
    c.require(c.attr("sampling_ratio") >= 0, "sampling_ratio cannot be negative")
    return Shape.of((expect(c, "rois", [count, 4])[0], x[1], c.attr("output_height"), c.attr("output_width")))


@rule("MaxRoiPool")
def max_roi_pool_shape(c: InferenceContext) -> Shape:
    x, rois, pooled = c.with_rank(c.input("X"), 4), c.with_rank(c.input("rois"), 2), c.attr("pooled_shape")
    c.require(len(pooled) == 2 and min(pooled) > 0, f"pooled_shape must have 2 positive entries, got {pooled}")
    return Shape.of((expect(c, "rois", [rois[0], 5])[0], x[1], *pooled))
