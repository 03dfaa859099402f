"""Non-maximum suppression."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape


@shape_fn("BatchNonMaxSuppression")
def suppression_shape(c: InferenceContext) -> Shape:
    batch, classes, count = c.with_rank(c.input("scores"), 3)
    c.merge(c.input("boxes"), [batch, count, 4], "the shape of boxes and the one that scores asks for")
    for name in ("max_output_size", "iou_threshold", "score_threshold"):
        c.with_rank(c.input(name), 0)
    return Shape([c.new_dim("selected", batch * classes * count), 3])
