import numpy as np

X = np.random.default_rng(0).standard_normal((2, 5, 2))

SAMPLES = {
    "WrapIndices": [{"indices": [[-3, 2], [0, -1]], "sizes": 3}, {"indices": [[-3, 1], [2, -2]], "sizes": [3, 2]}],
    "LexicalArgSort": [{"rows": [[2, 1], [1, 3], [2, 0], [1, 3]]}],
    "PairedFFT": [{"input": X}, {"input": X[0, :4], "inverse": True}],
    "CumulativeLogsumexp": [{"x": X[0], "axis": -2}],
}
