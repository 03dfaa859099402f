import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))
WORDS = np.array([b"k\0", b"", b"word", b"k"], object)
REPEATS = np.array([2.5, -1, 2.5, 0, -1])

SAMPLES = {
    "Sort": [{"input": X[0]}, {"input": WORDS}],
    "ArgSort": [{"input": X[0]}, {"input": REPEATS}],
    "TopKV2": [{"input": X[0], "k": 2}],
    **{op: [{"sorted_inputs": np.sort(X[0]), "values": X[1, :, :2]}] for op in ("LowerBound", "UpperBound")},
    **{op: [{"x": REPEATS}, {"x": X[0, 0]}, {"x": WORDS}] for op in ("Unique", "UniqueWithCounts")},
    "RowBincount": [{"bins": [[0, 3, 0], [9, 1, 3]], "size": 4, "weights": X[:, :, 0]}],
}
