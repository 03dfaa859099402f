import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))
WORDS = np.array([b"k\0", b"", b"word", b"k"], object)

SAMPLES = {
    "ConcatV2": [{"values": [X[0], X[1, :, :2]], "axis": -1}],
    "Pack": [{"values": [X[0], X[1]], "axis": -2}],
    "Unpack": [{"value": X[0], "num": 3, "axis": -2}, {"value": WORDS, "num": 4}],
    "Split": [{"split_dim": -1, "value": X[0], "num_split": 2}],
    "SplitV": [{"value": X[0], "size_splits": [1, -1, 0], "split_dim": -1, "num_split": 3}],
    "Tile": [{"input": X[:, :, 0], "multiples": [1, 2]}],
    "Repeat": [{"input": X[0], "repeats": [2, 0, 1]}, {"input": X[0], "repeats": 2, "axis": -1}],
    "RepeatGradient": [{"grad": X[0], "repeats": [0, 3, 0, 1, 0], "shape": [3, 5], "axis": -1}],
}
