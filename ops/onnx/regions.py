"""ONNX's ops on boxes in images. A bin has as many samples as its size asks for, so samples are listed flat."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Dense, Node, Tensor, TensorOrArray
from opreg.ops.nn.common import as_number, cast_like, count_to, dims_of
from opreg.ops.nn.layout import channels_first, channels_last
from opreg.ops.nn.resampling import LINEAR, Tap, as_index, clamped, sample, taps_around, weighted_corners
from opreg.ops.onnx.common import choice, computes, decomposes, scalar
from opreg.shapes import DimLike

_COLUMNS = (1, 0)  # Where a box, which is left, top, right and bottom, starts on each spatial axis.


def _take(values: TensorOrArray, indices: TensorOrArray) -> Dense:
    return raw.GatherV2(values, indices, 0)


@attrs.frozen
class _Bins:
    """The elements of `[regions, height, width]`, flattened."""

    dims: list[DimLike]
    region: Dense
    place: tuple[Dense, Dense]  # The row and the column within the region.

    @staticmethod
    def of(regions: DimLike, height: int, width: int) -> _Bins:
        numbers = count_to(regions * height * width)
        place = numbers // width % height, numbers % width
        return _Bins([regions, height, width], numbers // (height * width), place)

    @property
    def count(self) -> DimLike:
        return dims_of(self.region)[0]

    def images(self, x: Tensor, batch_indices: TensorOrArray) -> Dense:
        """The image of each bin. The first gather refuses an index that names none."""
        return _take(_take(count_to(dims_of(x)[0]), batch_indices), self.region)

    def maxima(self, values: Dense, samples: _Samples) -> Dense:
        """0 for a bin with no sample."""
        return raw.SelectV2(samples.per_bin > 0, raw.UnsortedSegmentMax(values, samples.bin, self.count), 0)

    def as_result(self, values: Dense) -> Dense:
        return channels_first(raw.Reshape(values, [*self.dims, dims_of(values)[1]]))


@attrs.frozen
class _Samples:
    """The cells of a grid in each bin, flattened."""

    bin: Dense
    place: tuple[Dense, Dense]
    per_bin: Dense  # `[bins, 1]`

    @staticmethod
    def of(sizes: Sequence[Dense]) -> _Samples:
        counts = sizes[0] * sizes[1]
        bin = raw.Repeat(count_to(dims_of(counts)[0]), counts)
        numbers, width = raw.RaggedRange(np.int64(0), counts, np.int64(1))[1], _take(sizes[1], bin)
        return _Samples(bin, (numbers // width, numbers % width), raw.ExpandDims(counts, 1))


def _neighbours(positions: Dense, size: DimLike) -> list[Tap]:
    """A sample up to one pixel outside the image reads its edge, and one further out is zero."""
    length = as_number(size, positions.dtype)
    is_far = (positions < -1) | (positions > length)
    taps = taps_around(raw.ClipByValue(positions, 0, length - 1), LINEAR)
    return [tap.at(clamped(tap.index, size)).dropped_where(is_far, positions.dtype) for tap in taps]


@computes("RoiAlign")
def roi_align(op: Node) -> Dense:
    x, rois, batch_indices = op.inputs
    is_shifted = choice(op, "coordinate_transformation_mode", "output_half_pixel", "half_pixel") == "half_pixel"
    boxes = rois * op.attr("spatial_scale") - (0.5 if is_shifted else 0)
    pooled, ratio = (op.attr("output_height"), op.attr("output_width")), op.attr("sampling_ratio")
    bins = _Bins.of(dims_of(rois)[0], *pooled)
    starts, steps, sizes = [], [], []
    for column, count, place in zip(_COLUMNS, pooled, bins.place, strict=True):
        length = boxes[:, column + 2] - boxes[:, column]
        step = _take((length if is_shifted else raw.Maximum(length, 1)) / count, bins.region)
        starts.append(_take(boxes[:, column], bins.region) + cast_like(place, x) * step)
        steps.append(step)
        sizes.append(raw.ZerosLike(place) + ratio if ratio else raw.Maximum(as_index(raw.Ceil(step)), 0))
    samples, neighbours = _Samples.of(sizes), []
    for axis, size in enumerate(dims_of(x)[2:]):
        start, step, count = (_take(values[axis], samples.bin) for values in (starts, steps, sizes))
        positions = start + (cast_like(samples.place[axis], x) + 0.5) * step / cast_like(count, x)
        neighbours.append(_neighbours(positions, size))
    corners = weighted_corners(channels_last(x), _take(bins.images(x, batch_indices), samples.bin), neighbours)
    if choice(op, "mode", "avg", "max") == "max":
        # Not the largest sample, but the largest weighted corner: so the spec's cases and ONNX Runtime have it.
        return bins.as_result(bins.maxima(functools.reduce(raw.Maximum, corners), samples))
    sums = raw.UnsortedSegmentSum(functools.reduce(raw.AddV2, corners), samples.bin, bins.count)
    return bins.as_result(sums / cast_like(raw.Maximum(samples.per_bin, 1), x))


@computes("MaxRoiPool")
def max_roi_pool(op: Node) -> Dense:
    x, rois, pooled = op.inputs[0], raw.StopGradient(op.inputs[1]), op.attr("pooled_shape")
    boxes = rois[:, 1:] * op.attr("spatial_scale")
    boxes = raw.Sign(boxes) * raw.Floor(raw.Abs(boxes) + 0.5)
    bins, starts, sizes = _Bins.of(dims_of(rois)[0], *pooled), [], []
    for axis, (column, size) in enumerate(zip(_COLUMNS, dims_of(x)[2:], strict=True)):
        step = _take(raw.Maximum(boxes[:, column + 2] - boxes[:, column] + 1, 1) / pooled[axis], bins.region)
        origin, place = _take(boxes[:, column], bins.region), cast_like(bins.place[axis], x)
        start = clamped(as_index(origin + raw.Floor(place * step)), size + 1)
        end = clamped(as_index(origin + raw.Ceil((place + 1) * step)), size + 1)
        starts.append(start)
        sizes.append(raw.Maximum(end - start, 0))
    samples = _Samples.of(sizes)
    taps = [[Tap(_take(start, samples.bin) + place)] for start, place in zip(starts, samples.place, strict=True)]
    values = sample(channels_last(x), _take(bins.images(x, as_index(rois[:, 0])), samples.bin), taps)
    return bins.as_result(bins.maxima(values, samples))


@decomposes("NonMaxSuppression")
def non_max_suppression(op: Node) -> Dense:
    boxes, scores, *limits = op.inputs
    if op.attr("center_point_box"):
        centres, halves = boxes[..., :2], boxes[..., 2:] / 2
        boxes = raw.ConcatV2([centres - halves, centres + halves], -1)
    given = [default if x is None else scalar(x) for x, default in zip(limits, (0, 0.0, -math.inf), strict=True)]
    return raw.BatchNonMaxSuppression(boxes, scores, *given)
