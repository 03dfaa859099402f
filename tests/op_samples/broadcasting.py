import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))

SAMPLES = {
    "SumToShape": [{"input": X, "shape": [3, 1]}],
    "BroadcastGradientArgs": [{"s0": [2, 1, 4], "s1": [3, 1]}],
}
