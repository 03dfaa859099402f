"""Non-maximum suppression."""

from __future__ import annotations

import math

from opreg import builtin_ops as raw
from opreg.graph import Dense, Node, TensorLike
from opreg.ops.nn.common import cast
from opreg.registry import declare_op, not_differentiable
from opreg.transforms import decomposition

declare_op(
    "BatchNonMaxSuppression",
    [
        "boxes: float  # `[batch, boxes, 4]`: the two coordinates of one corner, and then of the opposite one.",
        "scores: float  # `[batch, classes, boxes]`",
        "max_output_size: int64  # Per image and class.",
        "iou_threshold: float  # In [0, 1].",
        "score_threshold: float  # A box must score more than this.",
    ],
    ["selected: int64  # `[selected, 3]`: the image, the class and the box."],
    doc="For each image and class, picks boxes from the best score down, and skips one whose intersection over union"
    " with an earlier pick exceeds `iou_threshold`. Of equal scores, the first box comes first.",
)
declare_op(
    "NonMaxSuppressionV3",
    [
        "boxes: T  # `[boxes, 4]`",
        "scores: T  # `[boxes]`",
        "max_output_size: int32",
        "iou_threshold: T_threshold",
        "score_threshold: T_threshold",
    ],
    ["selected_indices: int32"],
    ["T: {half, float} = DT_FLOAT", "T_threshold: {half, float} = DT_FLOAT"],
    doc="BatchNonMaxSuppression for one image and one class.",
)
not_differentiable("BatchNonMaxSuppression", "NonMaxSuppressionV3")


@decomposition("NonMaxSuppressionV3")
def suppress_in_one_image(op: Node) -> Dense:
    boxes, scores, iou, least = (cast(op.inputs[position], "float32") for position in (0, 1, 3, 4))
    selected = raw.BatchNonMaxSuppression(boxes[None], scores[None, None], cast(op.inputs[2], "int64"), iou, least)
    return cast(selected[:, 2], "int32")


def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    name: str | None = None,
) -> Dense:
    """The indices of `boxes`, from the best score down, less those that overlap an earlier one by `iou_threshold`."""
    boxes, scores, iou, least = (cast(x, "float32") for x in (boxes, scores, iou_threshold, score_threshold))
    return raw.NonMaxSuppressionV3(boxes, scores, cast(max_output_size, "int32"), iou, least, name=name)
