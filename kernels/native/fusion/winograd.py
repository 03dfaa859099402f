"""3 by 3 convolutions by Winograd's F(2x2, 3x3), which takes 16 multiplications for 4 results instead of 36.

Patches of 4 by 4 and the filters are each mixed, by sums alone. Sixteen matrix products then stand for the convolution,
and more sums turn those into tiles of 2 by 2.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from opreg.graph import Node
from opreg.kernels.native.fusion.movement import padded
from opreg.kernels.native.fusion.schedule import FLOAT, Schedule, dims_of
from opreg.kernels.native.fusion.stages import Product, Value
from opreg.kernels.native.fusion.views import Access, Axes, View, count_of, times
from opreg.kernels.native.fusion.weights import in_panels, prepared
from opreg.schema.arrays import Array
from opreg.shapes import DimLike
from opreg.shapes.windows import Window

# With less, the mixing or the larger filters cost more than the products save.
_LEAST_CHANNELS = 32
_LEAST_TILES = 36
# The mixed patches and their products take four times the memory of the input and the result.
_MOST_SCRATCH_BYTES = 16 << 20


def _tiles(node: Node) -> tuple[DimLike, DimLike, DimLike]:
    batch, height, width, _ = dims_of(node.flat_outputs[0])
    return batch, (height + 1) // 2, (width + 1) // 2


def pays(schedule: Schedule, node: Node, windows: Sequence[Window], filters: Array) -> bool:
    if filters.shape[:-2] != (3, 3) or any(window.stride != 1 or window.dilation != 1 for window in windows):
        return False
    tiles, widths = count_of(_tiles(node)), filters.shape[2:]
    most_tiles = _MOST_SCRATCH_BYTES // (16 * sum(widths) * FLOAT.itemsize)
    holds = schedule.graph.holds
    return min(widths) >= _LEAST_CHANNELS and holds(tiles >= _LEAST_TILES) and holds(tiles <= most_tiles)


def _mixed_filters(filters: Array) -> Array:
    mix = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], FLOAT)
    # Not by BLAS, whose threads would go on spinning beside the pool's.
    return in_panels(
        np.einsum("pt,tck->pck", np.kron(mix, mix), np.ascontiguousarray(filters).reshape(9, *filters.shape[2:]))
    )


def _mix_inputs(a: Value, b: Value, c: Value, d: Value) -> list[Value]:
    return [a - c, b + c, c - b, b - d]


def _mix_products(a: Value, b: Value, c: Value, d: Value) -> list[Value]:
    return [a + b + c, b - c - d]


def _mix(
    schedule: Schedule,
    node: Node,
    mix: Callable[..., list[Value]],
    sources: Sequence[Access],
    targets: Sequence[Access],
) -> None:
    """One pass that mixes a grid of 4 by 4 along both its axes."""
    source, target = sources[0].buffer, targets[0].buffer
    schedule.ready_at(source)
    stage = schedule.new_stage(count_of(_tiles(node)), source.dims[-1])
    schedule.read(stage, source)
    grid = [stage.add("load", accesses=(access,)) for access in sources]
    columns = [mix(*grid[column::4]) for column in range(4)]
    results = [value for row in zip(*columns, strict=True) for value in mix(*row)]
    for value, access in zip(results, targets, strict=True):
        value.stores.append(access)
    schedule.will_write(stage, target)
    stage.nodes.append(node)


def _places(image: View, tiles: Sequence[DimLike], side: int) -> list[Access]:
    """Each place of a patch, in all the patches. Those start two places apart."""
    outer, down, across, _ = image.strides
    rows: Axes = tuple(zip(tiles, (outer, times(down, 2), times(across, 2)), strict=True))
    places = itertools.product(range(side), repeat=2)
    return [Access(image.buffer, times(down, i) + times(across, j), 1, rows) for i, j in places]


def _planes(stack: View) -> list[Access]:
    return [Access(stack.buffer, times(stack.strides[0], plane), 1, stack.axes[1:2]) for plane in range(16)]


def convolve(schedule: Schedule, node: Node, windows: Sequence[Window], filters: Array) -> View:
    x, tiles, (channels, count) = node.inputs[0], _tiles(node), filters.shape[2:]
    sizes, rows = dims_of(x)[1:3], count_of(tiles)
    starts = [window.pads(size)[0] for window, size in zip(windows, sizes, strict=True)]
    pads = [(start, 2 * side + 2 - start - size) for start, side, size in zip(starts, tiles[1:], sizes, strict=True)]
    image = padded(schedule, node, x, [(0, 0), *pads, (0, 0)], 0)
    mixed, products = (View.fresh(FLOAT, (16, rows, width)) for width in (channels, count))
    _mix(schedule, node, _mix_inputs, _places(image, tiles, 4), _planes(mixed))

    panels = prepared(schedule, _mixed_filters, filters)
    assert panels.array is not None
    schedule.ready_at(mixed.buffer)
    stage = schedule.new_stage(times(16, rows), count)
    left, right = Access(mixed.buffer, 0, 1, mixed.axes[1:2]), Access(panels, 0, 1, ())
    stage.product = Product(
        left, rows, mixed.axes[:1], mixed.axes[2:], right, ((16, panels.array.strides[0]),), "panels"
    )
    schedule.read(stage, mixed.buffer)
    stage.nodes.append(node)
    schedule.store(stage.add("product"), products)

    result = View.fresh(FLOAT, (tiles[0], times(2, tiles[1]), times(2, tiles[2]), count))
    _mix(schedule, node, _mix_products, _planes(products), _places(result, tiles, 2))
    _, height, width, _ = dims_of(node.flat_outputs[0])
    return result.sliced(1, 0, height).sliced(2, 0, width)
