import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))

SAMPLES = {
    "Assert": [{"condition": True, "data": [X[0], "a note"]}],
    "AssertAll": [{"condition": np.ones((3, 4), bool), "operands": [X[0], X[1, 0]]}],
    "Guard": [{"input": X[0], "condition": np.ones((3, 4), bool)}],
    "CheckNumerics": [{"tensor": X[0], "message": "logits"}],
}
