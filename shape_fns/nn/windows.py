"""Convolution and pooling over `[batch, *space, channels]`."""

from __future__ import annotations

from collections.abc import Sequence

from opreg.errors import InvalidArgumentError
from opreg.registry import shape_fn
from opreg.shapes import DimLike, InferenceContext, Shape, equal
from opreg.shapes.windows import windows_of


def _check_list(c: InferenceContext, name: str, count: int, least: int) -> None:
    values = c.attr(name)
    if values and (len(values) != count or min(values) < least):
        raise InvalidArgumentError(f"{name} must have {count} entries of at least {least}, got {values}")


def _places(c: InferenceContext, space: Shape, taps: Sequence[DimLike]) -> list[DimLike]:
    _check_list(c, "strides", len(taps), 1)
    _check_list(c, "dilations", len(taps), 1)
    _check_list(c, "pads", 2 * len(taps), 0)
    if c.attr("padding") != "EXPLICIT" and any(c.attr("pads")):
        raise InvalidArgumentError(f"pads cannot be given with the padding {c.attr('padding')}")
    counts = []
    for window, size in zip(windows_of(taps, c.attrs), space, strict=True):
        c.require(window.taps > 0, lambda: f"the window cannot be empty, got {list(taps)}")
        counts.append(window.places(size))
        if not window.is_same:
            padded = size + window.before + window.after
            c.require(padded >= window.reach, f"the padded size {padded} is less than the window of {window.reach}")
    return counts


def _convolved(c: InferenceContext, x: Shape, filters: Shape, grad: Shape | None = None) -> tuple[Shape, Shape, Shape]:
    """The shapes of the input, the filter and the output, checked against each other."""
    grad = Shape(None) if grad is None else grad
    ranks = [shape.rank for shape in (filters, x, grad) if shape.rank is not None]
    ranks += [len(c.attr(name)) + 2 for name in ("strides", "dilations") if c.attr(name)]
    if not ranks:
        return x, filters, grad
    x, filters = c.with_rank_at_least(c.with_rank(x, ranks[0]), 3), c.with_rank(filters, ranks[0])
    channels, per_group, count = x[-1], filters[-2], filters[-1]
    c.require(per_group > 0, f"the filters {filters} must take a channel")
    c.require(channels > 0, f"the input {x} must have a channel")
    c.require(equal(channels % per_group, 0), f"the input has {channels} channels, but the filters take {per_group}")
    groups = channels // per_group
    c.require(equal(count % groups, 0), f"{count} filters do not split into {groups} groups")
    output = Shape([x[0], *_places(c, x[1:-1], list(filters[:-2])), count])
    return x, filters, c.merge(grad, output, "the shapes of grad and of the convolution")


@shape_fn("Convolution")
def convolution_shape(c: InferenceContext) -> Shape:
    return _convolved(c, c.input("input"), c.input("filter"))[2]


@shape_fn("ConvolutionInputGrad")
def convolution_input_grad_shape(c: InferenceContext) -> Shape:
    return _convolved(c, c.as_shape("input_shape"), c.input("filter"), c.input("grad"))[0]


@shape_fn("ConvolutionFilterGrad")
def convolution_filter_grad_shape(c: InferenceContext) -> Shape:
    return _convolved(c, c.input("input"), c.as_shape("filter_shape"), c.input("grad"))[1]


def _pooled(c: InferenceContext, x: Shape) -> tuple[Shape, Shape]:
    """The shapes of the input and the output."""
    taps = c.attr("window")
    if not taps:
        raise InvalidArgumentError("the window needs an axis")
    x = c.with_rank(x, len(taps) + 2)
    return x, Shape([x[0], *_places(c, x[1:-1], taps), x[-1]])


@shape_fn("MaxPooling")
@shape_fn("ArgMaxPooling")
@shape_fn("AvgPooling")
def pooling_shape(c: InferenceContext) -> Shape:
    return _pooled(c, c.input("input"))[1]


@shape_fn("MaxPoolingGrad")
@shape_fn("AvgPoolingGrad")
def pooling_grad_shape(c: InferenceContext) -> Shape:
    x, output = _pooled(c, c.input("input") if "input" in c.op_def.input_index else c.as_shape("input_shape"))
    c.merge(c.input("grad"), output, "the shapes of grad and of the pooled input")
    return x
