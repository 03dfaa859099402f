"""Resizing, whose decompositions would lose a symbolic size in their float arithmetic."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape


@shape_fn("ResizeBilinear")
@shape_fn("ResizeBicubic")
@shape_fn("ResizeNearestNeighbor")
@shape_fn("ScaleAndTranslate")
def resize_shape(c: InferenceContext) -> Shape:
    batch, height, width, channels = c.with_rank(c.input("images"), 4)
    for arg in c.op_def.inputs[1:]:
        c.merge(c.input(arg.name), [2], f"the shape of {arg.name}, and a pair")
    sizes = c.with_rank(c.as_shape("size"), 2)
    for size in (height, width, *sizes):
        c.require(size > 0, f"heights and widths must be positive, got [{height},{width}] and {sizes}")
    return Shape([batch, *sizes, channels])
