import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))

SAMPLES = {
    "DynamicPartition": [{"data": X, "partitions": [[0, 2, 0], [2, 2, 0]], "num_partitions": 3}],
    "DynamicStitch": [{"indices": [[4, 0, 4], [[1], [0]]], "data": [X[0], X[:, 1:2]]}],
}
