import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))
WORDS = np.array([b"k\0", b"", b"word", b"k"], object)
KEY = {"begin": [1, 0, -1], "end": [2, 0, 0], "strides": [1, 1, -2], "shrink_axis_mask": 1, "ellipsis_mask": 2}

SAMPLES = {
    "Slice": [{"input": X[0], "begin": [1, 0], "size": [-1, 3]}],
    "StridedSlice": [
        {"input": X, **KEY},
        {"input": WORDS, "begin": [0, 1], "end": [0, 0], "strides": [1, 1], "new_axis_mask": 1, "end_mask": 2},
    ],
    "StridedSliceGrad": [{"shape": [2, 3, 4], "dy": X[0, :, :2], **KEY}],
    "Pad": [{"input": X[0], "paddings": [[1, 0], [2, 1]]}],
    "PadV2": [{"input": X[0], "paddings": [[1, 0], [2, 1]], "constant_values": 0.5}],
    "MirrorPad": [{"input": X[0], "paddings": [[1, 0], [2, 3]], "mode": "REFLECT"}],
    "MirrorPadGrad": [{"input": X.reshape(4, 6), "paddings": [[1, 0], [2, 1]], "mode": "SYMMETRIC"}],
    "ReverseV2": [{"tensor": X, "axis": [0, -1]}],
    "Roll": [{"input": X[0], "shift": [1, -5, 2], "axis": [0, -1, 1]}],
}
