import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))
WORDS = np.array([b"k\0", b"", b"word", b"k"], object)

SAMPLES = {
    "Shape": [{"input": X}],
    "ShapeN": [{"input": [X, X[0]]}],
    "Size": [{"input": X}],
    "Rank": [{"input": X}],
    "Reshape": [{"tensor": X, "shape": [4, -1]}, {"tensor": WORDS[:1], "shape": np.zeros(0, "int64")}],
    "ExpandDims": [{"input": X[0], "dim": -2}],
    "Squeeze": [{"input": X[:1, :, :1], "squeeze_dims": [-1]}, {"input": X[:1, :, :1]}],
    "Transpose": [{"x": X, "perm": [1, -1, 0]}],
    "ConjugateTranspose": [{"x": X[0], "perm": [1, 0]}],
    "InvertPermutation": [{"x": [2, 0, 1]}],
    "BroadcastTo": [{"input": X[0, :, :1], "shape": [2, 3, 4]}],
    "BroadcastArgs": [{"s0": [3, 1], "s1": [2, 1, 0]}],
    "EnsureShape": [{"input": X[0], "shape": [None, 4]}],
    "Cast": [{"x": X[0], "DstT": "float32"}, {"x": [1, -2], "DstT": "float64"}],
}
