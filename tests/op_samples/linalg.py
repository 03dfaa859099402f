import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))

SAMPLES = {
    "MatMul": [{"a": X[0, :2], "b": X[1].T}, {"a": X[0, :, :3], "b": X[1, :, 1:], "transpose_a": True}],
    "BatchMatMulV2": [{"x": X[:, :2, :3], "y": X[0, :, 1:]}, {"x": X[:, :2, :3], "y": X[:1, :, 1:], "adj_y": True}],
    "Einsum": [
        {"inputs": [X[:, :, :2], X[0, :2]], "equation": "...ij,jk->...ik"},
        {"inputs": [X[:, :, :3]], "equation": "bii->i"},
        {"inputs": [X[0, :, :1], X[1], X[0, 0, :2]], "equation": "i...,i...,k->k..."},
    ],
}
