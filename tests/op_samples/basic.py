import numpy as np

X = np.arange(6.0).reshape(2, 3)

SAMPLES = {
    "Const": [{"value": X, "dtype": "float64"}],
    "Placeholder": [{"dtype": "float32", "shape": [2, 3]}],
    "PlaceholderWithDefault": [{"input": X, "shape": [None, 3]}],
    "Identity": [{"input": X}, {"input": np.array([b"a", b""], object)}],
    "StopGradient": [{"input": X}],
    "NoOp": [{}],
    "CheckShape": [{"input": X, "sizes": [-1, 3]}],
}
