"""Ops that slide a window over `[batch, channels, *space]`: convolutions and pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from opreg.errors import InvalidArgumentError
from opreg.shape_fns.onnx.common import as_sizes, expect, listed, numbers, optional, rule, vague
from opreg.shapes import DimLike, InferenceContext, Shape, dim_max, dim_min, equal

_PADDINGS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "")


class Window(NamedTuple):
    """How a window moves along one axis. `reach` counts the gaps of a dilation."""

    reach: DimLike
    stride: int
    before: int
    after: int
    is_same: bool

    def places(self, size: DimLike, rounds_up: bool = False) -> DimLike:
        """How many places the window takes."""
        if self.is_same:
            return (size + self.stride - 1) // self.stride
        slack = self.before + self.after - self.reach
        if rounds_up:  # A window that would start in the padding after the axis is dropped.
            slack = dim_min(slack + self.stride, dim_max(self.before, slack)) - 1
        return (size + slack) // self.stride + 1

    def covered(self, count: DimLike) -> DimLike:
        """The size that `count` places cover."""
        return (count - 1) * self.stride + self.reach - self.before - self.after


def _per_axis(c: InferenceContext, name: str, count: int, default: int, least: int) -> list[int]:
    values: list[int] = c.attr(name, None) or [default] * count
    c.require(len(values) == count, f"{name} must have {count} entries, got {values}")
    c.require(min(values, default=least) >= least, f"{name} must be at least {least}, got {values}")
    return values


def windows(c: InferenceContext, kernel: Sequence[DimLike]) -> list[Window]:
    """One window per spatial axis, from the attrs."""
    rank, padding = len(kernel), c.attr("auto_pad", "NOTSET")
    if padding not in _PADDINGS:
        raise InvalidArgumentError(f"auto_pad must be one of {', '.join(_PADDINGS[:-1])}, got {padding!r}")
    for size in kernel:
        c.require(size > 0, f"the kernel cannot be empty, got {list(kernel)}")
    strides, dilations = _per_axis(c, "strides", rank, 1, 1), _per_axis(c, "dilations", rank, 1, 1)
    pads = _per_axis(c, "pads", 2 * rank, 0, 0) if padding in ("NOTSET", "") else [0] * (2 * rank)
    return [
        Window((size - 1) * dilations[i] + 1, strides[i], pads[i], pads[rank + i], padding.startswith("SAME"))
        for i, size in enumerate(kernel)
    ]


def places(c: InferenceContext, space: Shape, kernel: Sequence[DimLike]) -> list[DimLike]:
    """The spatial sizes of a convolution's result."""
    counts = [window.places(size) for window, size in zip(windows(c, kernel), space, strict=True)]
    for count in counts:
        c.require(count > 0, lambda: f"the padded input {space} must be as large as the kernel {list(kernel)}")
    return counts


def _filters(c: InferenceContext, x: Shape, w: Shape) -> tuple[Shape, Shape] | None:
    """The input and the filters with one rank, if that is known."""
    kernel = c.attr("kernel_shape")
    rank = x.rank if x.rank is not None else w.rank if w.rank is not None else kernel and len(kernel) + 2
    if rank is None:
        return None
    x, w = c.with_rank_at_least(c.with_rank(x, rank), 3), c.with_rank(w, rank)
    c.require(c.attr("group") > 0, "group must be positive")
    if kernel:
        c.require(min(kernel) > 0, f"kernel_shape must be positive, got {kernel}")
        w = w[:2] + c.merge(w[2:], kernel, "the size of the filters and kernel_shape")
    return x, w


def convolved(c: InferenceContext, x: Shape, w: Shape) -> Shape:
    if (ranked := _filters(c, x, w)) is None:
        return Shape(None)
    (x, w), group = ranked, c.attr("group")
    c.require(equal(x[1], w[1] * group), f"the input has {x[1]} channels, but the filters {w} take {w[1] * group}")
    c.require(equal(w[0] % group, 0), f"{w[0]} filters do not split into {group} groups")
    expect(c, "B", [w[0]])
    return Shape([x[0], w[0], *places(c, x[2:], list(w[2:]))])


@rule("Conv")
def conv_shape(c: InferenceContext) -> Shape:
    return convolved(c, c.input(0), c.input(1))


@rule("DeformConv")
def deform_conv_shape(c: InferenceContext) -> Shape:
    result, w = convolved(c, c.input("X"), c.input("W")), c.input("W")
    if result.dims is not None and w.dims is not None:
        taps = c.attr("offset_group") * w[2:].num_elements()
        expect(c, "offset", [result[0], taps * (len(w) - 2), *result[2:]])
        expect(c, "mask", [result[0], taps, *result[2:]])
    return result


@rule("ConvTranspose")
def conv_transpose_shape(c: InferenceContext) -> Shape:
    if (ranked := _filters(c, c.input("X"), c.input("W"))) is None:
        return Shape(None)
    (x, w), group = ranked, c.attr("group")
    c.require(equal(x[1], w[0]), f"the input has {x[1]} channels, but the filters {w} take {w[0]}")
    c.require(equal(w[0] % group, 0), f"{w[0]} channels do not split into {group} groups")
    expect(c, "B", [w[1] * group])
    rank, sizes = len(x) - 2, c.attr("output_shape")
    axes = list(zip(windows(c, list(w[2:])), x[2:], _per_axis(c, "output_padding", rank, 0, 0), strict=True))
    if sizes:
        c.require(len(sizes) in (rank, rank + 2), f"output_shape must have {rank} entries, got {sizes}")
    else:
        sizes = [n * window.stride if window.is_same else window.covered(n) + extra for window, n, extra in axes]
    for size in sizes[-rank:]:
        c.require(size > 0, lambda: f"the result would have the spatial sizes {sizes}")
    return Shape([x[0], w[1] * group, *sizes[-rank:]])


def _pooled(c: InferenceContext, window: Window, size: DimLike, rounds_up: bool) -> DimLike:
    count = window.places(size, rounds_up)

    def reason() -> str:
        return f"the size {size}, once padded, must be as large as the window of {window.reach}"

    if isinstance(count, int) and isinstance(size, int) and count <= 0 < size and c.symbols.may_assume:
        # ONNX Runtime rounds towards zero, and so lets a window hang over the end.
        lenient = count if rounds_up else window.places(size + window.stride - 1)
        c.require(lenient >= 0, reason)
        c.warn(f"{reason()}, though ONNX Runtime gives {lenient} windows")
        return lenient
    c.require(count > 0, reason)
    return count


@rule("MaxPool AveragePool LpPool")
def pool_shape(c: InferenceContext) -> Any:
    kernel = c.attr("kernel_shape")
    x = c.with_rank(c.input(0), len(kernel) + 2)
    rounds_up = bool(c.attr("ceil_mode", 0))
    counts = [_pooled(c, window, size, rounds_up) for window, size in zip(windows(c, kernel), x[2:], strict=True)]
    result = Shape([x[0], x[1], *counts])
    return listed(c, result, result) if len(c.op_def.outputs) > 1 else result


@rule("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def global_pool_shape(c: InferenceContext) -> Shape:
    x = c.with_rank_at_least(c.input(0), 2)
    return x[:2] + x[2:].map(lambda _: 1)


@rule("MaxUnpool")
def max_unpool_shape(c: InferenceContext) -> Shape:
    kernel = c.attr("kernel_shape")
    x = expect(c, "I", c.with_rank(c.input("X"), len(kernel) + 2))
    if optional(c, "output_shape") is not None:
        return c.with_rank(as_sizes(c, "output_shape"), len(x))
    return x[:2] + Shape.of(tuple(window.covered(n) for window, n in zip(windows(c, kernel), x[2:], strict=True)))


@rule("Col2Im")
def col2im_shape(c: InferenceContext) -> Shape:
    batch, rows, columns = c.with_rank(c.input("input"), 3)
    image, block = as_sizes(c, "image_shape"), as_sizes(c, "block_shape")
    if image.dims is None or block.dims is None:
        return Shape([batch, None]) + vague(c, block.rank if image.dims is None else image.rank)
    c.require(len(image) == len(block), f"image_shape {image} and block_shape {block} must have one length")
    if numbers(block.dims) is not None:
        blocks = math.prod(places(c, image, block.dims))
        c.require(equal(columns, blocks), f"the image {image} has {blocks} blocks, but the input has {columns}")
    area = block.num_elements()
    c.require(equal(rows % area, 0), f"axis 1 of the input must hold whole blocks of {area}")
    return [batch, rows // area] + image


@rule("CausalConvWithState")
def causal_conv_shape(c: InferenceContext) -> tuple[Shape, Shape]:
    x, w = c.with_rank(c.input("input"), 3), c.with_rank(c.input("weight"), 3)
    expect(c, "weight", [x[1], 1, w[2]])
    expect(c, "bias", [x[1]])
    return x, expect(c, "past_state", [x[0], x[1], (w[2] - 1) * c.attr("dilation", 1)])
