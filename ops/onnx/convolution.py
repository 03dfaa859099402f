"""ONNX's convolutions, which keep their channels first."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from opreg import builtin_ops as raw
from opreg.formats.onnx.windows import read_windows, transposed_extents
from opreg.graph import Dense, Node, Tensor
from opreg.ops.nn.common import along, cast_like, count_to, dims_of, product
from opreg.ops.nn.layout import channels_first, channels_last
from opreg.ops.nn.resampling import LINEAR, is_inside, sample, taps_around, zero_outside
from opreg.ops.onnx.common import choice, computes
from opreg.shapes import DimLike, dim_max
from opreg.shapes.windows import Window, attrs_of
from opreg.transforms import known_dims


def _as_filters(w: Tensor) -> Dense:
    """`[filters, channels, *window]` as `[*window, channels, filters]`."""
    return raw.Transpose(w, [*range(2, len(w.shape)), 1, 0])


def _biased(y: Dense, bias: Tensor | None) -> Dense:
    return channels_first(y if bias is None else y + bias)


@computes("Conv")
def conv(op: Node) -> Dense:
    x, w, bias = op.inputs
    windows = read_windows(op.attrs, dims_of(w)[2:])
    return _biased(raw.Convolution(channels_last(x), _as_filters(w), **attrs_of(windows)), bias)


@computes("ConvTranspose")
def conv_transpose(op: Node) -> Dense:
    x, w, bias = op.inputs
    (batch, _, *space), (_, per_group, *kernel) = dims_of(x), dims_of(w)
    channels, windows = per_group * op.attr("group"), read_windows(op.attrs, kernel)
    extents = transposed_extents(op.attrs, windows, space)
    bare = [Window(window.taps, window.stride, window.dilation) for window in windows]
    covered = [window.covered(places) for window, places in zip(bare, space, strict=True)]

    def spread(windows: Sequence[Window], sizes: Sequence[DimLike]) -> Dense:
        shape = [batch, *sizes, channels]
        return raw.ConvolutionInputGrad(shape, _as_filters(w), channels_last(x), **attrs_of(windows))

    starts, sizes = zip(*extents, strict=True)
    trimmed = list(map(_trimmed, bare, covered, starts, sizes))
    if None not in trimmed:
        return _biased(spread([window for window in trimmed if window], sizes), bias)
    missing = [[0, dim_max(start + size - whole, 0)] for (start, size), whole in zip(extents, covered, strict=True)]
    padded = raw.Pad(spread(bare, covered), [[0, 0], *missing, [0, 0]])
    return _biased(raw.Slice(padded, [0, *starts, 0], [batch, *sizes, channels]), bias)


def _trimmed(window: Window, covered: DimLike, start: DimLike, size: DimLike) -> Window | None:
    """The window whose padding leaves this part of what it covers, if there is one."""
    rest = covered - start - size
    if isinstance(start, int) and isinstance(rest, int) and rest > -window.stride:
        return attrs.evolve(window, before=start, after=max(rest, 0))
    return None


def _tap_indices(windows: Sequence[Window], places: Sequence[DimLike]) -> list[Dense]:
    """Per spatial axis, `[taps, places]`: the element that each tap reads in each place, with both flattened."""
    kernel, rank, indices = [window.taps for window in windows], len(windows), []
    for axis, window in enumerate(windows):
        taps = along(count_to(window.taps) * window.dilation, axis, 2 * rank)
        starts = along(count_to(places[axis]) * window.stride - window.before, axis, rank)
        every = raw.BroadcastTo(taps + starts, [*kernel, *places])
        indices.append(raw.Reshape(every, [product(kernel), product(places)]))
    return indices


@computes("DeformConv")
def deform_conv(op: Node) -> Dense:
    x, w, offset, bias, mask = op.inputs
    (batch, channels, *space), (filters, per_group, *kernel) = dims_of(x), dims_of(w)
    groups, moved_groups, places = op.attr("group"), op.attr("offset_group"), dims_of(offset)[2:]
    taps, count, depth = product(kernel), product(places), channels // moved_groups
    offsets = raw.Reshape(offset, [batch * moved_groups, taps, len(space), count])
    neighbours = []
    for axis, index in enumerate(_tap_indices(read_windows(op.attrs, kernel), places)):
        positions = cast_like(index, offsets) + offsets[:, :, axis]
        neighbours.append([zero_outside(tap, space[axis], offsets.dtype) for tap in taps_around(positions, LINEAR)])
    images = channels_last(raw.Reshape(x, [batch * moved_groups, depth, *space]))
    values = sample(images, along(count_to(batch * moved_groups), 0, 3), neighbours)
    if mask is not None:
        values = values * raw.Reshape(mask, [batch * moved_groups, taps, count, 1])
    columns = raw.Reshape(channels_first(values), [batch, groups, per_group * taps, count])
    matrices = raw.Reshape(w, [groups, filters // groups, per_group * taps])
    y = raw.Reshape(raw.BatchMatMulV2(matrices, columns), [batch, filters, *places])
    return y if bias is None else y + along(bias, 1, y.ndim)


@computes("Col2Im")
def col2im(op: Node) -> Dense:
    x, image, kernel = op.inputs[0], known_dims(op.inputs[1]), known_dims(op.inputs[2])
    (batch, rows, count), windows = dims_of(x), read_windows(op.attrs, kernel)
    places = [window.places(size) for window, size in zip(windows, image, strict=True)]
    taps, channels = product(kernel), rows // product(kernel)
    pixel, is_kept = raw.Cast(0, DstT="int64"), raw.Identity(True)
    for index, size in zip(_tap_indices(windows, places), image, strict=True):
        pixel, is_kept = raw.Mul(pixel, size) + index, is_kept & is_inside(index, size)
    blocks = raw.Transpose(raw.Reshape(x, [batch * channels, taps, count]), [1, 2, 0])
    sums = raw.UnsortedSegmentSum(blocks, raw.SelectV2(is_kept, pixel, -1), product(image))
    return raw.Reshape(raw.Transpose(sums, [1, 0]), [batch, channels, *image])


@computes("CausalConvWithState")
def causal_conv(op: Node) -> tuple[Dense, Dense]:
    x, w, bias, past = op.inputs
    dilation, length = op.attrs.get("dilation", 1), dims_of(x)[2]
    history = (dims_of(w)[2] - 1) * dilation
    joined = raw.Pad(x, [[0, 0], [0, 0], [history, 0]]) if past is None else raw.ConcatV2([past, x], 2)
    # One place more, so that there is one even where the input is empty.
    y = raw.Convolution(channels_last(joined), _as_filters(w), dilations=[dilation], pads=[0, 1])[:, :length]
    y = y if bias is None else y + bias
    if choice(op, "activation", "none", "silu", "swish") != "none":
        y = y * raw.Sigmoid(y)
    return channels_first(y), joined[:, :, length:]
