"""The quantised matrix products."""

from __future__ import annotations

from opreg.errors import InvalidArgumentError
from opreg.registry import shape_fn
from opreg.shape_fns.rules.math import matmul_shape
from opreg.shapes import InferenceContext, Shape, all_of, any_of, equal


def _expect_zero_point(c: InferenceContext, name: str, most: Shape) -> None:
    shape = c.input(name)
    if shape.dims is not None and most.dims is not None:
        fits = [any_of(equal(size, 1), equal(size, full)) for size, full in zip(shape[::-1], most[::-1], strict=False)]
        c.require(
            all_of(len(shape) <= len(most), *fits), f"{name} has the shape {shape}, which must broadcast to {most}"
        )


@shape_fn("IntegerMatMul")
def integer_mat_mul_shape(c: InferenceContext) -> Shape:
    a, b = c.input("a"), c.input("b")
    product = matmul_shape(c, a, b)
    _expect_zero_point(c, "a_zero_point", a[:-1] + [1])
    _expect_zero_point(c, "b_zero_point", b[:-2] + [1, b[-1]])
    return product


@shape_fn("BlockQuantizedMatMul")
def block_quantized_mat_mul_shape(c: InferenceContext) -> Shape:
    bits = c.attr("bits")
    c.require(bits in (2, 4, 8), f"bits must be 2, 4 or 8, got {bits}", InvalidArgumentError)
    a, (columns, blocks, size) = c.with_rank_at_least(c.input("a"), 1), c.with_rank(c.input("b"), 3)
    c.merge(c.input("scales"), [columns, blocks], "the shapes of scales and of the blocks of b")
    if c.input("zero_points") is not None and c.dtype("zero_points") is not None:
        width = (blocks * bits + 7) // 8 if c.dtype("zero_points").kind == "u" else blocks
        c.merge(c.input("zero_points"), [columns, width], "the shapes of zero_points and of one per block")
    if a.rank is None:
        return a
    block = size * (8 // bits)
    is_filled = all_of(a[-1] <= blocks * block, a[-1] > (blocks - 1) * block)
    c.require(is_filled, f"the {a[-1]} columns of a must end in the last of b's {blocks} blocks of {block}")
    if c.input("block_ids") is not None:
        c.merge(c.input("block_ids"), a[-1:], "the shapes of block_ids and of a row of a")
    return a[:-1] + [columns]
