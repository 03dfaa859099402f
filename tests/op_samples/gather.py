import numpy as np

X = np.random.default_rng(0).standard_normal((2, 4, 3))
WORDS = np.array([b"k\0", b"", b"word"], object)
SPLITS = [np.array([0, 2, 2, 3]), np.array([0, 1, 1, 4])]

SAMPLES = {
    "Gather": [{"params": X, "indices": [[1, 0, 1]]}, {"params": WORDS, "indices": 0}],
    "GatherV2": [
        {"params": X, "indices": [1, 1, 0], "axis": 0},
        {"params": X, "indices": [[3, 0], [3, 1]], "axis": -2},
        {"params": X, "indices": [[2, 0, 2], [1, 1, 0]], "axis": 2, "batch_dims": 1},
        {"params": X, "indices": [[3], [0]], "axis": 1, "batch_dims": -1},
    ],
    "GatherV2Gradient": [
        {"params_shape": [2, 5, 3], "indices": [4, 0, 4, 1], "axis": 1, "grad": X},
        {"params_shape": [2, 5, 3], "indices": [[4, 0, 4, 1], [2, 2, 2, 3]], "axis": 1, "grad": X, "batch_dims": 1},
    ],
    "GatherNd": [{"params": X, "indices": np.array([[1, 3, 2], [0, 0, 1], [1, 3, 2]])[:, :d]} for d in range(4)],
    "BatchGather": [{"DATA": X, "INDICES": [[3, 0, 3]]}, {"DATA": X, "INDICES": 2}],
    "BatchGatherGradient": [{"DATA": np.ones((2, 5, 3)), "INDICES": [4, 0, 4, 1], "GO": X}],
    "RaggedGather": [
        {"params_nested_splits": SPLITS[2 - depth :], "params_dense_values": X[0], **picks}
        for depth in (1, 2)
        for picks in (
            {"indices": 0, "OUTPUT_RAGGED_RANK": depth - 1},
            {"indices": [2, 1, 0, 2], "OUTPUT_RAGGED_RANK": depth},
            {"indices": [[2, 1, 0], [2, 2, 0]], "OUTPUT_RAGGED_RANK": depth + 1},
        )
    ],
}
