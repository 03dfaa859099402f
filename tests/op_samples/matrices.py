import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))
POSITIVE_DEFINITE = X @ X.mT / 12 + np.eye(3)

SAMPLES = {
    "MatrixDiag": [{"diagonal": X[0]}],
    "MatrixDiagPart": [{"input": X}],
    "MatrixSetDiag": [{"input": X, "diagonal": X[:, :, 3]}],
    **{
        op: [{"input": POSITIVE_DEFINITE + X[..., :3] / 12}]
        for op in ("MatrixInverse", "MatrixDeterminant", "Cholesky")
    },
    "MatrixCofactors": [{"input": X[..., :3]}, {"input": np.ones((2, 2))}],
    "MatrixSolve": [{"matrix": POSITIVE_DEFINITE + X[..., :3] / 12, "rhs": X[0]}],
}
