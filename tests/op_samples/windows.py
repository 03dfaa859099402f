import numpy as np


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape)


GROUPED = {"strides": [2], "dilations": [2], "pads": [1, 2]}
POOL = {"window": [2, 2], "strides": [1, 2], "padding": "SAME"}
IMAGE, POOLED = normal(1, 2, 3, 2), normal(1, 2, 2, 2)

SAMPLES = {
    "Convolution": [
        {"input": normal(1, 4, 4), "filter": normal(2, 2, 2), **GROUPED},
        {"input": IMAGE, "filter": normal(2, 1, 1, 4), "padding": "SAME_LOWER"},
    ],
    "ConvolutionInputGrad": [{"input_shape": [1, 4, 4], "filter": normal(2, 2, 2), "grad": normal(1, 3, 2), **GROUPED}],
    "ConvolutionFilterGrad": [
        {"input": normal(1, 4, 4), "filter_shape": [2, 2, 2], "grad": normal(1, 3, 2), **GROUPED}
    ],
    **{op: [{"input": IMAGE, **POOL}] for op in ("MaxPooling", "ArgMaxPooling", "AvgPooling")},
    "MaxPoolingGrad": [{"input": IMAGE, "grad": POOLED, **POOL}],
    "AvgPoolingGrad": [{"input_shape": [1, 2, 3, 2], "grad": POOLED, **POOL, "count_padding": True}],
}
