"""Non-maximum suppression."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import reference
from opreg.schema.arrays import Array


def _picks(boxes: Array, ranked: Array, iou_threshold: Array) -> Iterator[int]:
    corners = boxes[ranked]
    low, high = np.minimum(corners[:, :2], corners[:, 2:]), np.maximum(corners[:, :2], corners[:, 2:])
    areas, left = (high - low).prod(1), np.arange(len(ranked))
    while left.size:
        best, left = left[0], left[1:]
        yield int(ranked[best])
        shared = np.maximum(np.minimum(high[left], high[best]) - np.maximum(low[left], low[best]), 0).prod(1)
        left = left[~(shared / (areas[left] + areas[best] - shared) > iou_threshold)]  # Empty boxes give NaN, and stay.


@reference("BatchNonMaxSuppression", fresh=True)
def suppress(
    boxes: Array, scores: Array, max_output_size: Array, iou_threshold: Array, score_threshold: Array
) -> Array:
    if not 0 <= iou_threshold <= 1:
        raise InvalidArgumentError(f"iou_threshold must be in [0, 1], got {iou_threshold}")
    is_candidate, selected = scores > score_threshold, []
    for image, kind in zip(*np.nonzero(is_candidate.any(2)), strict=True):
        candidates = np.flatnonzero(is_candidate[image, kind])
        ranked = candidates[np.argsort(-scores[image, kind, candidates], kind="stable")]
        picks = islice(_picks(boxes[image], ranked, iou_threshold), max(int(max_output_size), 0))
        selected += [(image, kind, box) for box in picks]
    return np.array(selected, np.int64).reshape(len(selected), 3).copy()
