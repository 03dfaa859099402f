import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))

SAMPLES = {
    **{
        op: [{"input": X[:, :, :2], "reduction_indices": [0, -1]}, {"input": X[0], "reduction_indices": 1}]
        for op in ("Sum", "Prod", "Mean", "Max", "Min")
    },
    **{op: [{"input": X > 0, "reduction_indices": [-2]}] for op in ("All", "Any")},
    **{op: [{"input": X, "dimension": -2}] for op in ("ArgMax", "ArgMin")},
    **{op: [{"x": X[0], "axis": -2}] for op in ("Cumsum", "Cumprod")},
    "SumGrad": [{"grad": X[0, 0], "shape": [2, 4, 3], "reduction_indices": [0, -1]}],
    "ExclusiveCumprod": [{"x": X[:, :, :2], "axes": [-1, 0]}],
    "DiscountedCumsum": [{"x": X[0], "factors": X[1], "axes": -1}],
}
