"""Convolutions, their gradients and pools. They read each window where it lies, and copy no patches."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import attrs
import numpy as np

from opreg.graph import Node
from opreg.kernels.native.fusion import winograd
from opreg.kernels.native.fusion.movement import padded
from opreg.kernels.native.fusion.products import Operand, right_side, start_product
from opreg.kernels.native.fusion.rules import fuses, require_filled, require_floats
from opreg.kernels.native.fusion.schedule import FLOAT, Place, Schedule, Unfusable, dims_of
from opreg.kernels.native.fusion.stages import Value
from opreg.kernels.native.fusion.views import (
    Access,
    Axes,
    Dims,
    View,
    count_of,
    is_one,
    is_zero,
    joined,
    times,
)
from opreg.kernels.native.fusion.weights import as_array, prepared
from opreg.shapes import DimLike, dim_max, equal
from opreg.shapes.dim import is_same
from opreg.shapes.windows import Window, windows_of

_MOST_TAPS = 4096
_MOST_PHASES = 16


def _windows(
    schedule: Schedule, node: Node, windows: Sequence[Window], border: float, output: Dims
) -> tuple[View, Axes, Axes]:
    """The padded input, and its axes for the places of a window and for the taps."""
    x, (batch, *places, _) = node.inputs[0], output
    pads = [window.pads(size) for window, size in zip(windows, dims_of(x)[1:-1], strict=True)]
    place = schedule.place(x)
    is_dense = not isinstance(place, View) or is_one(place.strides[-1]) or is_one(place.dims[-1])
    if is_dense and all(is_zero(amount) for pair in pads for amount in pair):
        view = schedule.view(x)
    else:
        view = padded(schedule, node, x, [(0, 0), *pads, (0, 0)], border)
    strides = view.strides[1:-1]
    positions = [(count, times(stride, w.stride)) for count, stride, w in zip(places, strides, windows, strict=True)]
    taps = [(window.taps, times(stride, window.dilation)) for stride, window in zip(strides, windows, strict=True)]
    return view, ((batch, view.strides[0]), *positions), tuple(taps)


def _fold_windows(schedule: Schedule, node: Node, code: str, windows: Sequence[Window], *weights: Access) -> Value:
    view, places, taps = _windows(
        schedule, node, windows, -math.inf if code == "window_max" else 0, dims_of(node.flat_outputs[0])
    )
    if not is_one(view.strides[-1]) and not is_one(view.dims[-1]):
        raise Unfusable("its channels are not dense")
    schedule.ready_at(view.buffer)
    stage = schedule.new_stage(count_of([dim for dim, _ in places]), view.dims[-1])
    schedule.read(stage, view.buffer, *[access.buffer for access in weights])
    stage.nodes.append(node)
    return stage.add(
        code, accesses=(Access(view.buffer, view.offset, 1, places), Access(view.buffer, 0, 1, taps), *weights)
    )


def _checked_windows(schedule: Schedule, node: Node, taps: Sequence[DimLike]) -> list[Window]:
    require_floats(*node.flat_outputs)
    require_filled(schedule, *(dim for tensor in node.flat_inputs + node.flat_outputs for dim in dims_of(tensor)))
    if not schedule.graph.holds(count_of(taps) <= _MOST_TAPS):
        raise Unfusable(f"its window has more than {_MOST_TAPS} taps")
    windows = windows_of(taps, node.attrs)
    if any(window.before < 0 or window.after < 0 for window in windows):
        raise Unfusable("it crops its input")
    return windows


@fuses("MaxPooling AvgPooling")
def pool(schedule: Schedule, node: Node) -> Place:
    windows = _checked_windows(schedule, node, node.attr("window"))
    if node.type == "MaxPooling":
        return _fold_windows(schedule, node, "window_max", windows)
    if not node.attr("count_padding") and any(w.is_same or w.before or w.after for w in windows):
        raise Unfusable("its windows differ in how many elements they hold")
    return _fold_windows(schedule, node, "window_sum", windows) / math.prod(node.attr("window"))


@fuses("Convolution")
def convolution(schedule: Schedule, node: Node) -> Place:
    x, filters = node.inputs
    *taps, per_group, count = dims_of(filters)
    windows, channels = _checked_windows(schedule, node, taps), dims_of(x)[-1]
    groups = 1 if is_same(channels, per_group) else channels // per_group
    if not is_same(times(groups, per_group), channels) or not is_same(times(groups, count // groups), count):
        raise Unfusable("only a run will tell its groups")
    weights = schedule.view(filters)
    if is_one(per_group) and is_same(count, channels) and not is_one(groups):
        return _fold_windows(schedule, node, "window_sum", windows, _depthwise_weights(schedule, weights))
    if is_one(groups) and (array := as_array(weights)) is not None and winograd.pays(schedule, node, windows, array):
        return winograd.convolve(schedule, node, windows, array)
    in_groups = weights.with_axes(
        [
            (groups, times(count // groups, weights.strides[-1])),
            *weights.axes[:-1],
            (count // groups, weights.strides[-1]),
        ]
    )
    product = right_side(schedule, Operand(in_groups, 1, len(taps) + 1))
    view, places, tap_axes = _windows(schedule, node, windows, 0, dims_of(node.flat_outputs[0]))
    step = view.strides[-1]
    left = view.with_axes([(groups, times(per_group, step)), *places, *joined([*tap_axes, (per_group, step)])])
    value = start_product(schedule, node, Operand(left, 1, len(places)), product, count // groups)
    if is_one(groups):
        return value
    result = View.fresh(FLOAT, dims_of(node.flat_outputs[0]))
    is_stored = schedule.store(
        value, result.with_axes([(groups, count // groups), *result.axes[:-1], (count // groups, 1)])
    )
    assert is_stored
    return result


def _depthwise_weights(schedule: Schedule, weights: View) -> Access:
    array = as_array(weights)
    buffer = schedule.copy_view(weights).buffer if array is None else prepared(schedule, np.ascontiguousarray, array)
    schedule.ready_at(buffer)
    return Access(buffer, 0, 1, ((count_of(weights.dims[:-1]), weights.dims[-1]),))


def _single_group(schedule: Schedule, node: Node, x: Dims, filters: Dims) -> list[Window]:
    if not is_same(x[-1], filters[-2]):
        raise Unfusable("it has groups")
    return _checked_windows(schedule, node, filters[:-2])


@fuses("ConvolutionFilterGrad")
def filter_gradient(schedule: Schedule, node: Node) -> Place:
    """One product, whose depth is all the places."""
    (x, _, grad), filters = node.inputs, dims_of(node.flat_outputs[0])
    windows = _single_group(schedule, node, dims_of(x), filters)
    product = right_side(schedule, Operand(schedule.view(grad), 0, grad.ndim - 1))
    view, places, taps = _windows(schedule, node, windows, 0, dims_of(grad))
    left = view.with_axes([*taps, view.axes[-1], *places])
    return start_product(schedule, node, Operand(left, 0, len(taps) + 1), product, filters[-1])


@attrs.frozen
class _Phase:
    """Along one axis, the elements `first`, `first + stride` and so on of the input, which the same taps read.

    Under the first of `taps`, the element `first + i*stride` belongs to the place `i + shift`. Under each next one, it
    belongs to a place that is `back` earlier.
    """

    first: int
    taps: range
    shift: int
    back: int


def _fixed(schedule: Schedule, dim: DimLike) -> int:
    number = schedule.graph.estimate(dim)
    if number is None or not schedule.graph.holds(equal(dim, number)):
        raise Unfusable("only a run will tell its window")
    return number


def _phases(schedule: Schedule, window: Window, size: DimLike) -> list[_Phase]:
    stride, count, before = window.stride, _fixed(schedule, window.taps), _fixed(schedule, window.pads(size)[0])
    if stride > 1 and (window.dilation > 1 or not schedule.graph.holds(size >= stride)):
        raise Unfusable("it is strided, and dilated or smaller than a stride")
    return [
        _Phase(first, range((first + before) % stride, count, stride), (first + before) // stride, window.dilation)
        for first in range(stride)
    ]


@fuses("ConvolutionInputGrad")
def input_gradient(schedule: Schedule, node: Node) -> Place:
    """A convolution of the gradient for each phase, so that no zeros are put between its elements."""
    (_, filters, grad), dims = node.inputs, dims_of(node.flat_outputs[0])
    windows = _single_group(schedule, node, dims, dims_of(filters))
    if math.prod(window.stride for window in windows) > _MOST_PHASES:
        raise Unfusable("its strides are too long")
    phases = [_phases(schedule, window, size) for window, size in zip(windows, dims[1:-1], strict=True)]
    pads: list[tuple[DimLike, DimLike]] = []
    for own, size, places in zip(phases, dims[1:-1], dims_of(grad)[1:-1], strict=True):
        before = max(0, *[(len(phase.taps) - 1) * phase.back - phase.shift for phase in own])
        pads.append((before, dim_max((size + len(own) - 1) // len(own) + own[-1].shift - places, 0)))
    source = padded(schedule, node, grad, [(0, 0), *pads, (0, 0)], 0)
    weights, result = schedule.view(filters), View.fresh(FLOAT, dims)
    weights = weights.with_axes([*weights.axes[:-2], weights.axes[-1], weights.axes[-2]])
    for chosen in itertools.product(*phases):
        target, places_read, part, taps = result, source, weights, []
        for axis, (phase, window, (before_grad, _)) in enumerate(zip(chosen, windows, pads, strict=True), 1):
            count = (dims[axis] - phase.first + window.stride - 1) // window.stride
            target = target.sliced(axis, phase.first, count, window.stride)
            places_read = places_read.sliced(axis, before_grad + phase.shift, count)
            part = part.sliced(axis - 1, phase.taps.start, len(phase.taps), window.stride)
            taps.append((len(phase.taps), times(source.strides[axis], -phase.back)))
        if not all(phase.taps for phase in chosen):
            schedule.fill(target, 0).nodes.append(node)
            continue
        product = right_side(schedule, Operand(part, 0, len(taps) + 1))
        left = places_read.with_axes([*places_read.axes[:-1], *taps, source.axes[-1]])
        value = start_product(schedule, node, Operand(left, 0, len(dims) - 1), product, dims[-1])
        if target.is_whole:
            return value
        is_stored = schedule.store(value, target)
        assert is_stored
    schedule.ready_at(result.buffer)
    return result
