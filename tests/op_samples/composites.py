import numpy as np

MATRIX = np.array([[1.0, 2.0], [3.0, 4.0]])

SAMPLES = {
    "Xlog1py": [{"x": [0.5, -2.0], "y": [1.0, 3.0]}],
    "L2Loss": [{"t": MATRIX[0]}],
    "EuclideanNorm": [{"input": MATRIX[0], "reduction_indices": [0]}],
    "UnravelIndex": [{"indices": [5], "dims": [2, 3]}],
    "MatrixDiagV3": [{"diagonal": MATRIX[0], "k": 1, "num_rows": -1, "num_cols": -1, "padding_value": 7.0}],
    "MatrixDiagPartV3": [{"input": MATRIX, "k": [0, 1], "padding_value": 7.0}],
    "MatrixSetDiagV3": [{"input": MATRIX, "diagonal": MATRIX, "k": [-1, 0]}],
}
