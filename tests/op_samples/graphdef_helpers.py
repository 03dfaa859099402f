import numpy as np

X = np.arange(12.0).reshape(4, 3)

SAMPLES = {
    "ListDiff": [{"x": [4, 1, 4, 7], "y": [1, 9]}, {"x": X[0], "y": X[1]}],
    "ConcatOffset": [{"concat_dim": -1, "shape": [[2, 3], [2, 5], [2, 1]]}],
    "DenseBincount": [
        {"input": [[1, 1, 4], [0, 2, 2]], "size": 3, "weights": X[:2]},
        {"input": [1, 1, 4], "size": 3, "weights": np.zeros(0), "binary_output": True},
    ],
}
