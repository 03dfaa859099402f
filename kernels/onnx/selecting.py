"""NonMaxSuppression, whose choices each depend on the ones before."""

from __future__ import annotations

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import reference
from opreg.schema.arrays import Array


def _corners(boxes: Array, is_centred: bool) -> tuple[Array, Array]:
    """The least and the greatest corner of each box."""
    first, second = boxes[:, :2], boxes[:, 2:]
    if is_centred:
        return first - second / 2, first + second / 2
    return np.minimum(first, second), np.maximum(first, second)


def _choose(low: Array, high: Array, candidates: Array, limit: int, max_overlap: float) -> list[int]:
    """Goes through the candidates, best first, dropping those that overlap a chosen one too much."""
    areas = (high - low).prod(1)
    chosen: list[int] = []
    while len(candidates) and len(chosen) < limit:
        best, candidates = candidates[0], candidates[1:]
        chosen.append(best)
        sides = np.minimum(high[best], high[candidates]) - np.maximum(low[best], low[candidates])
        shared = np.maximum(sides, 0).prod(1)
        candidates = candidates[~(shared / (areas[best] + areas[candidates] - shared) > max_overlap)]
    return chosen


@reference("onnx::NonMaxSuppression", fresh=True)
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output_boxes_per_class: Array | None,
    iou_threshold: Array | None,
    score_threshold: Array | None,
    *,
    center_point_box: int,
) -> Array:
    limit = 0 if max_output_boxes_per_class is None else max_output_boxes_per_class.item()
    max_overlap = 0.0 if iou_threshold is None else iou_threshold.item()
    if not 0 <= max_overlap <= 1:
        raise InvalidArgumentError(f"iou_threshold must be in [0, 1], got {max_overlap}")
    selected = []
    for image, (image_boxes, image_scores) in enumerate(zip(boxes, scores, strict=True)):
        low, high = _corners(image_boxes, bool(center_point_box))
        for label, row in enumerate(image_scores):
            candidates = np.argsort(-row, kind="stable")
            if score_threshold is not None:
                candidates = candidates[row[candidates] > score_threshold.item()]
            selected += [(image, label, box) for box in _choose(low, high, candidates, limit, max_overlap)]
    return np.array(selected, np.int64).reshape(-1, 3)
