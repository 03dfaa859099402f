"""ONNX's ops that sample, crop or rearrange images."""

from __future__ import annotations

import functools
import math

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Dense, Node, Tensor, TensorOrArray
from opreg.ops.array_tools import choice
from opreg.ops.nn.blocks import gather_channels, spread_channels
from opreg.ops.nn.common import along, as_number, cast, cast_like, count_to, dims_of, widened
from opreg.ops.nn.layout import channels_first, channels_last
from opreg.ops.nn.resampling import (
    LINEAR,
    Tap,
    as_index,
    clamped,
    cubic,
    sample,
    taps_around,
    weighted_corners,
    zero_outside,
)
from opreg.ops.onnx.common import decomposes
from opreg.shapes import DimLike, dim_max
from opreg.transforms import known_dims

_GRID_FILTERS = {"linear": LINEAR, "bilinear": LINEAR, "cubic": cubic(-0.75), "bicubic": cubic(-0.75)}


@decomposes("DepthToSpace SpaceToDepth")
def move_channels(op: Node) -> Dense:
    move = spread_channels if op.type.endswith("DepthToSpace") else gather_channels
    by_channel = choice("mode", op.attrs.get("mode", "DCR"), ("DCR", "CRD")) == "CRD"
    return channels_first(move(channels_last(op.inputs[0]), op.attr("blocksize"), by_channel))


def _reflected(index: Dense, size: DimLike, aligns_corners: bool) -> Dense:
    """The mirror stands on the edge elements if the corners are aligned, and otherwise just past them."""
    period = dim_max(2 * size - 2 if aligns_corners else 2 * size, 1)
    phase = raw.FloorMod(index, period)
    return raw.Minimum(phase, raw.Sub(period if aligns_corners else period - 1, phase))


@decomposes("GridSample")
def grid_sample(op: Node) -> Dense:
    x, grid = op.inputs[0], widened(op.inputs[1])
    mode, aligns_corners = choice("mode", op.attr("mode"), ("nearest", *_GRID_FILTERS)), bool(op.attr("align_corners"))
    padding = choice("padding_mode", op.attr("padding_mode"), ("zeros", "border", "reflection"))
    (batch, _, *space), neighbours = dims_of(x), []
    for axis, size in enumerate(space):
        unit, length = grid[..., len(space) - 1 - axis] + 1, as_number(size, grid.dtype)
        positions = unit / 2 * (length - 1) if aligns_corners else (unit * length - 1) / 2
        taps = (
            [Tap(as_index(raw.Round(positions)))] if mode == "nearest" else taps_around(positions, _GRID_FILTERS[mode])
        )
        if padding == "zeros":
            taps = [zero_outside(tap, size, grid.dtype) for tap in taps]
        elif padding == "border":
            taps = [tap.at(clamped(tap.index, size)) for tap in taps]
        else:
            taps = [tap.at(_reflected(tap.index, size, aligns_corners)) for tap in taps]
        neighbours.append(taps)
    images = widened(x) if x.dtype.kind in "fV" else cast(x, "float64")
    return channels_first(
        cast_like(sample(channels_last(images), along(count_to(batch), 0, x.ndim - 1), neighbours), x)
    )


@decomposes("AffineGrid")
def affine_grid(op: Node) -> Dense:
    theta, space = widened(op.inputs[0]), known_dims(op.inputs[1])[2:]
    batch, rank = dims_of(theta)[0], len(space)
    columns = raw.Reshape(theta, [batch, *[1] * rank, rank, rank + 1])
    grid = columns[..., rank]
    for axis, size in enumerate(space):
        steps, length = cast_like(count_to(size), theta), as_number(size, theta.dtype)
        unit = 2 * steps / raw.Maximum(length - 1, 1) if op.attr("align_corners") else (2 * steps + 1) / length
        grid = grid + columns[..., rank - 1 - axis] * along(unit - 1, axis, rank + 1)
    return cast_like(grid, op.inputs[0])


def _cells(rows: Dense, columns: Dense) -> tuple[Dense, Dense, Dense]:
    """Lists the cells of grids of these sizes: for each, its grid, its row and its column."""
    counts = rows * columns
    numbers = raw.RaggedRange(np.int64(0), counts, np.int64(1))[1]
    grid = raw.Repeat(count_to(dims_of(counts)[0]), counts)
    width = raw.GatherV2(columns, grid, 0)
    return grid, numbers // width, numbers % width


def _bins(regions: DimLike, pooled: list[int]) -> tuple[Dense, list[Dense]]:
    """For each element of `[regions, *pooled]`, flattened: its region, and its row and column there."""
    numbers = count_to(regions * pooled[0] * pooled[1])
    return numbers // (pooled[0] * pooled[1]), [numbers // pooled[1] % pooled[0], numbers % pooled[1]]


def _take(values: TensorOrArray, indices: Dense) -> Dense:
    return raw.GatherV2(values, indices, 0)


def _checked_images(x: Tensor, indices: TensorOrArray) -> Dense:
    """`indices`, once they are known to name images of `x`."""
    return raw.GatherV2(count_to(dims_of(x)[0]), indices, 0)


def _as_regions(bins: Dense, regions: DimLike, pooled: list[int], like: Tensor) -> Dense:
    return channels_first(cast_like(raw.Reshape(bins, [regions, *pooled, dims_of(like)[1]]), like))


@decomposes("RoiAlign")
def roi_align(op: Node) -> Dense:
    x, boxes, batch_indices = op.inputs[0], widened(op.inputs[1]) * op.attr("spatial_scale"), op.inputs[2]
    pooled, regions, ratio = (
        [op.attr("output_height"), op.attr("output_width")],
        dims_of(boxes)[0],
        op.attr("sampling_ratio"),
    )
    transform = op.attrs.get("coordinate_transformation_mode", "output_half_pixel")
    is_shifted = (
        choice("coordinate_transformation_mode", transform, ("half_pixel", "output_half_pixel")) == "half_pixel"
    )
    boxes = boxes - 0.5 if is_shifted else boxes
    region, places = _bins(regions, pooled)
    starts, steps, counts = [], [], []
    for axis, column in enumerate((1, 0)):  # A box is left, top, right, bottom.
        length = boxes[:, column + 2] - boxes[:, column]
        step = _take((length if is_shifted else raw.Maximum(length, 1)) / pooled[axis], region)
        starts.append(_take(boxes[:, column], region) + cast_like(places[axis], boxes) * step)
        steps.append(step)
        counts.append(raw.ZerosLike(region) + ratio if ratio else raw.Maximum(as_index(raw.Ceil(step)), 0))
    bin, *cell = _cells(*counts)
    neighbours = []
    for axis, size in enumerate(dims_of(x)[2:]):
        share = (
            (cast_like(cell[axis], boxes) + 0.5) * _take(steps[axis], bin) / cast_like(_take(counts[axis], bin), boxes)
        )
        positions, length = _take(starts[axis], bin) + share, as_number(size, boxes.dtype)
        is_far = (positions < -1) | (positions > length)
        taps = taps_around(raw.ClipByValue(positions, 0, length - 1), LINEAR)
        neighbours.append([tap.at(clamped(tap.index, size)).dropped_where(is_far, boxes.dtype) for tap in taps])
    image = _take(_take(_checked_images(x, batch_indices), region), bin)
    corners = weighted_corners(widened(channels_last(x)), image, neighbours)
    samples, count = raw.ExpandDims(counts[0] * counts[1], 1), dims_of(region)[0]
    if choice("mode", op.attr("mode"), ("avg", "max")) == "avg":
        sums = raw.UnsortedSegmentSum(functools.reduce(raw.AddV2, corners), bin, count)
        return _as_regions(sums / cast_like(raw.Maximum(samples, 1), sums), regions, pooled, x)
    # Not the largest sample, but the largest of the weighted corners: so the spec's cases and ONNX Runtime have it.
    peaks = raw.UnsortedSegmentMax(functools.reduce(raw.Maximum, corners), bin, count)
    return _as_regions(raw.SelectV2(samples > 0, peaks, 0), regions, pooled, x)


@decomposes("MaxRoiPool")
def max_roi_pool(op: Node) -> Dense:
    x, rois, pooled = op.inputs[0], raw.StopGradient(widened(op.inputs[1])), op.attr("pooled_shape")
    boxes, regions = rois[:, 1:] * op.attr("spatial_scale"), dims_of(rois)[0]
    boxes = raw.Sign(boxes) * raw.Floor(raw.Abs(boxes) + 0.5)
    region, places = _bins(regions, pooled)
    starts, counts = [], []
    for axis, (column, size) in enumerate(zip((1, 0), dims_of(x)[2:], strict=True)):
        step = _take(raw.Maximum(boxes[:, column + 2] - boxes[:, column] + 1, 1) / pooled[axis], region)
        origin, place = _take(boxes[:, column], region), cast_like(places[axis], boxes)
        start = clamped(as_index(origin + raw.Floor(place * step)), size + 1)
        starts.append(start)
        counts.append(raw.Maximum(clamped(as_index(origin + raw.Ceil((place + 1) * step)), size + 1) - start, 0))
    bin, *cell = _cells(*counts)
    image = _take(_take(_checked_images(x, as_index(rois[:, 0])), region), bin)
    taps = [[Tap(_take(start, bin) + offset)] for start, offset in zip(starts, cell, strict=True)]
    peaks = raw.UnsortedSegmentMax(sample(widened(channels_last(x)), image, taps), bin, dims_of(region)[0])
    return _as_regions(raw.SelectV2(raw.ExpandDims(counts[0] * counts[1], 1) > 0, peaks, 0), regions, pooled, x)


@decomposes("NonMaxSuppression")
def non_max_suppression(op: Node) -> Dense:
    boxes, scores, *limits = op.inputs
    if op.attr("center_point_box"):
        centres, halves = boxes[..., :2], boxes[..., 2:] / 2
        boxes = raw.ConcatV2([centres - halves, centres + halves], -1)
    defaults = 0, 0.0, -math.inf
    given = [default if x is None else raw.Reshape(x, []) for x, default in zip(limits, defaults, strict=True)]
    return raw.BatchNonMaxSuppression(boxes, scores, *given)
