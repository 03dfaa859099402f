import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))

SAMPLES = {
    "Fill": [{"dims": [2, 3], "value": X[0, 0, 0]}],
    "ZerosLike": [{"x": X[0]}],
    "OnesLike": [{"x": X[0]}],
    "Range": [{"start": 7, "limit": -2, "delta": -4}, {"start": 0.5, "limit": 2.0, "delta": 0.5}],
    "OneHot": [
        {"indices": [[0, 3, -1], [2, 2, 4]], "depth": 4, "on_value": X[0, 0, 0], "off_value": -1.0, "axis": axis}
        for axis in (-1, 1)
    ],
}
