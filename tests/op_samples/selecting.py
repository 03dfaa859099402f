import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))

SAMPLES = {
    "Where": [{"input": X[0] > 0}],
    "Select": [{"condition": mask, "t": X[0], "e": X[1]} for mask in (X[0] > 0, [True, False, True], True)],
    "SelectV2": [{"condition": X[0, :, :1] > 0, "t": X[1, 0], "e": X[1]}],
    "MatrixBandPart": [{"input": X, "num_lower": 1, "num_upper": -1}],
}
