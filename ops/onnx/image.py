"""ONNX's ops that sample or rearrange images."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Dense, Node
from opreg.ops.nn.blocks import gather_channels, spread_channels
from opreg.ops.nn.common import along, as_number, cast, cast_like, count_to, dims_of
from opreg.ops.nn.layout import channels_first, channels_last
from opreg.ops.nn.resampling import (
    LINEAR,
    Tap,
    as_index,
    clamped,
    cubic,
    sample,
    taps_around,
    zero_outside,
)
from opreg.ops.onnx.common import choice, computes, decomposes
from opreg.shapes import DimLike, dim_max
from opreg.transforms import known_dims

_GRID_FILTERS = {"linear": LINEAR, "bilinear": LINEAR, "cubic": cubic(-0.75), "bicubic": cubic(-0.75)}


@decomposes("DepthToSpace SpaceToDepth")
def move_channels(op: Node) -> Dense:
    move = spread_channels if op.type.endswith("DepthToSpace") else gather_channels
    by_channel = choice(op, "mode", "DCR", "CRD") == "CRD"
    return channels_first(move(channels_last(op.inputs[0]), op.attr("blocksize"), by_channel))


def _reflected(index: Dense, size: DimLike, aligns_corners: bool) -> Dense:
    """The mirror stands on the edge elements if the corners are aligned, and otherwise just past them."""
    period = dim_max(2 * size - 2 if aligns_corners else 2 * size, 1)
    phase = raw.FloorMod(index, period)
    return raw.Minimum(phase, raw.Sub(period if aligns_corners else period - 1, phase))


def _grid_taps(op: Node, coordinates: Dense, size: DimLike) -> list[Tap]:
    """The elements that one axis reads, for coordinates on which it spans [-1, 1]."""
    aligns_corners, length = bool(op.attr("align_corners")), as_number(size, coordinates.dtype)
    positions = (coordinates + 1) / 2 * (length - 1) if aligns_corners else ((coordinates + 1) * length - 1) / 2
    mode = choice(op, "mode", "nearest", *_GRID_FILTERS)
    taps = [Tap(as_index(raw.Round(positions)))] if mode == "nearest" else taps_around(positions, _GRID_FILTERS[mode])
    padding = choice(op, "padding_mode", "zeros", "border", "reflection")
    if padding == "zeros":
        return [zero_outside(tap, size, coordinates.dtype) for tap in taps]
    if padding == "border":
        return [tap.at(clamped(tap.index, size)) for tap in taps]
    return [tap.at(_reflected(tap.index, size, aligns_corners)) for tap in taps]


@computes("GridSample")
def grid_sample(op: Node) -> Dense:
    x, grid = op.inputs
    batch, _, *space = dims_of(x)
    taps = [_grid_taps(op, grid[..., len(space) - 1 - axis], size) for axis, size in enumerate(space)]
    images = x if x.dtype.kind in "fc" else cast(x, "float64")
    return channels_first(sample(channels_last(images), along(count_to(batch), 0, x.ndim - 1), taps))


@computes("AffineGrid")
def affine_grid(op: Node) -> Dense:
    theta, space = op.inputs[0], known_dims(op.inputs[1])[2:]
    batch, rank = dims_of(theta)[0], len(space)
    columns = raw.Reshape(theta, [batch, *[1] * rank, rank, rank + 1])
    grid: Dense = columns[..., rank]
    for axis, size in enumerate(space):
        steps, length = cast_like(count_to(size), theta), as_number(size, theta.dtype)
        unit = 2 * steps / raw.Maximum(length - 1, 1) if op.attr("align_corners") else (2 * steps + 1) / length
        grid = grid + columns[..., rank - 1 - axis] * along(unit - 1, axis, rank + 1)
    return grid
