import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))
KEY = {"begin": [1, 0, -1], "end": [2, 0, 0], "strides": [1, 1, -2], "shrink_axis_mask": 1, "ellipsis_mask": 2}

SAMPLES = {
    "TensorStridedSliceAdd": [{"input": X, "value": X[0, :, :2] * 3, **KEY}],
    "TensorGatherAdd": [
        {"input": X, "indices": 2, "axis": 1, "value": X[:, 0] * 3},
        {"input": X, "indices": [3, 0, 3], "axis": -1, "value": X[..., :3] * 3},
        {"input": X, "indices": [[2, 0], [0, 1]], "axis": 1, "value": X[:, :2] * 3, "batch_dims": 1},
    ],
}
