"""Ops that slide a window over `[batch, channels, *space]`: convolutions and pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence

from opreg.formats.onnx.windows import read_windows, transposed_extents
from opreg.shape_fns.onnx.common import as_sizes, expect, listed, numbers, optional, rule, vague
from opreg.shapes import DimLike, InferenceContext, Shape, equal
from opreg.shapes.windows import Window


def windows(c: InferenceContext, kernel: Sequence[DimLike]) -> list[Window]:
    """One window per spatial axis, from the attrs."""
    for size in kernel:
        c.require(size > 0, f"the kernel cannot be empty, got {list(kernel)}")
    return read_windows(c.attrs, kernel)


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
        groups, channels = c.attr("offset_group"), w[1] * c.attr("group")
        c.require(groups > 0 and equal(channels % groups, 0), f"{channels} channels do not split into {groups} groups")
        taps = groups * w[2:].num_elements()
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
    sizes = [size for _, size in transposed_extents(c.attrs, windows(c, list(w[2:])), list(x[2:]))]
    for size in sizes:
        c.require(size > 0, lambda: f"the result would have the spatial sizes {sizes}")
    if c.attr("output_shape") and c.is_check:
        for window, size, wanted in zip(windows(c, list(w[2:])), x[2:], sizes, strict=True):
            least = (wanted - window.reach) // window.stride + 1
            c.require(size >= least, f"the windows of a size of {size} must reach to the {wanted} in output_shape")
    return Shape([x[0], w[1] * group, *sizes])


def _pooled(c: InferenceContext, window: Window, size: DimLike, rounds_up: bool) -> DimLike:
    count = (window.rounding_up() if rounds_up else window).places(size)

    def reason() -> str:
        return f"the size {size}, once padded, must be as large as the window of {window.reach}"

    if isinstance(count, int) and isinstance(size, int) and count <= 0 < size:
        # ONNX Runtime rounds towards zero, and so lets a window hang over the end.
        lenient = count if rounds_up else window.places(size + window.stride - 1)
        c.require(lenient >= 0 if c.symbols.may_assume else lenient > 0, reason)
        c.warn(f"{reason()}, though ONNX Runtime gives {lenient} windows")
        return lenient
    c.require(count > 0, reason)
    return count


@rule("MaxPool AveragePool LpPool")
def pool_shape(c: InferenceContext) -> Shape | tuple[Shape | None, ...]:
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
    c.require(w[2] > 0, "the kernel cannot be empty")
    c.require(c.attr("dilation", 1) > 0, "dilation must be positive")
    expect(c, "weight", [x[1], 1, w[2]])
    expect(c, "bias", [x[1]])
    return x, expect(c, "past_state", [x[0], x[1], (w[2] - 1) * c.attr("dilation", 1)])
