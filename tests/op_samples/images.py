import numpy as np

PIXELS = np.arange(4.0)
BOXES, SCORES = np.float32([[0, 0, 2, 2], [0, 0, 2, 3], [4, 4, 3, 3]]), np.float32([0.5, 0.9, 0.1])
LIMITS = {"max_output_size": 5, "iou_threshold": 0.5, "score_threshold": 0.0}

SAMPLES = {
    "DepthToSpace": [{"input": PIXELS.reshape(1, 1, 1, 4), "block_size": 2}],
    "SpaceToDepth": [{"input": PIXELS.reshape(1, 1, 2, 2), "block_size": 2, "data_format": "NCHW"}],
    "SpaceToBatchND": [{"input": PIXELS.reshape(1, 4), "block_shape": [3], "paddings": [[0, 2]]}],
    "BatchToSpaceND": [{"input": PIXELS.reshape(2, 2), "block_shape": [2], "crops": [[1, 0]]}],
    "BatchNonMaxSuppression": [{"boxes": BOXES[None], "scores": SCORES[None, None], **LIMITS}],
    "NonMaxSuppressionV3": [{"boxes": BOXES, "scores": SCORES, **LIMITS}],
}
