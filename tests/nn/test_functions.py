"""TensorFlow's arguments to `opreg.nn`, `opreg.image` and the raw ops, without TensorFlow."""

import numpy as np
import pytest

import opreg
from opreg import errors, image, nn, raw_ops

RNG = np.random.default_rng(0)
X, W, SMALL = (RNG.standard_normal(shape) for shape in ((2, 6, 4, 4), (3, 2, 4, 4), (2, 3, 4, 4)))


def first(values):
    """Per-axis entries, with the channels first."""
    return [values[axis] for axis in (0, 3, 1, 2)]


STEP = {"strides": [1, 2, 1, 1], "padding": "SAME"}
POOL = {"ksize": [1, 3, 2, 1], **STEP}
CALLS = [
    (nn.conv2d, {"input": X, "filters": W, "strides": 1, "padding": [[0, 0], [1, 0], [0, 2], [0, 0]]}),
    (nn.depthwise_conv2d, {"input": X, "filter": W, "dilations": [1, 2, 1, 1], **STEP}),
    (nn.conv2d_transpose, {"input": SMALL, "filters": W, "output_shape": [2, 5, 4, 4], **STEP}),
    (nn.max_pool2d, {"input": X, **POOL}),
    (nn.avg_pool, {"input": X, **POOL}),
    (nn.space_to_depth, {"input": X, "block_size": 2}),
    (raw_ops.AvgPoolGrad, {"orig_input_shape": [2, 6, 4, 4], "grad": SMALL, **POOL}),
    (raw_ops.MaxPoolGrad, {"orig_input": X, "orig_output": SMALL, "grad": SMALL, **POOL}),
]


@pytest.mark.parametrize(("function", "arguments"), CALLS)
def test_channels_first_is_channels_last_transposed(function, arguments):
    moved = {name: first(x) if isinstance(x, list) else x for name, x in arguments.items()}
    moved |= {name: x.transpose(0, 3, 1, 2) for name, x in arguments.items() if x is X or x is SMALL}
    np.testing.assert_allclose(function(**moved, data_format="NCHW"), function(**arguments).transpose(0, 3, 1, 2))


def test_depthwise_results_are_adjacent_per_channel():
    y = nn.depthwise_conv2d([[[[1.0, 10.0]]]], [[[[1.0, 2.0], [3.0, 4.0]]]], 1, "VALID")
    assert y.ravel().tolist() == [1, 2, 30, 40]


@pytest.mark.parametrize(
    ("method", "antialias", "size", "expected"),
    [
        ("nearest", False, 8, [0, 0, 8, 8, 16, 16, 24, 24]),
        ("bilinear", False, 8, [0, 2, 6, 10, 14, 18, 22, 24]),
        ("bilinear", False, 2, [4, 20]),
        ("bilinear", True, 2, [40 / 7, 128 / 7]),
    ],
)
def test_resize(method, antialias, size, expected):
    y = image.resize(np.uint8([0, 8, 16, 24]).reshape(1, 4, 1), [1, size], method, antialias=antialias)
    np.testing.assert_allclose(y.ravel(), expected, rtol=1e-6)


def test_symbolic_sizes_flow_through_a_network():
    with opreg.Graph() as g:
        x = opreg.placeholder("float64", "[n,2*h,2*w,4]")
        low = nn.max_pool2d(nn.conv2d(x, W, 1, "SAME"), 2, 2, "SAME")
        high = nn.conv2d_transpose(low, W, opreg.shape(x), 2)
        resized = image.resize(low, opreg.shape(x)[1:3], "nearest")
        (slope,) = opreg.gradients(high + resized, x)
    assert [str(y.shape) for y in (low, high, resized)] == ["[n,h,w,4]", "[n,2*h,2*w,4]", "[n,2*h,2*w,4]"]
    assert g.run(slope, {x: X}).shape == X.shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.conv2d(X, W[0], 1, "SAME"), r"filters must have rank 4, but has the shape \[2,4,4\]"),
        (lambda: nn.conv2d(X[0], W, 1, "SAME"), "input must have rank 4"),
        (lambda: nn.conv2d(X, W, [2, 1, 1, 1], "SAME"), "strides must be 1 for the batch and the channels"),
        (lambda: nn.conv2d(X, W, [1, 1, 1], "SAME"), "strides must have 1, 2 or 4 entries"),
        (lambda: nn.conv2d(X, W, 1, "FULL"), "padding must be 'SAME', 'VALID' or a list of pairs"),
        (lambda: nn.conv2d(X, W, 1, [[1, 1], [1, 1]]), "explicit padding must have 4 pairs"),
        (lambda: nn.conv2d(X, W, 1, "SAME", "HWCN"), "data_format must look like"),
        (lambda: nn.depthwise_conv2d(X, W[:, :, :2], 1, "SAME"), "has 4 channels, but the filter takes 2"),
        (lambda: nn.conv2d_transpose(SMALL, W, [2, 9, 4, 4], [2, 1]), "shapes of grad and of the convolution"),
        (lambda: nn.depth_to_space(X[..., :3], 2), "the depth 3 does not split into blocks of 4"),
        (lambda: image.resize(X, [0, 2]), "heights and widths must be positive"),
        (lambda: image.resize(X, [2, 2], "area"), "method must be one of"),
        (lambda: image.non_max_suppression(X[0, 0], X[0, 0, 0], 2, 1.5), r"iou_threshold must be in \[0, 1\]"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(errors.OpError, match=message):
        call()


@pytest.mark.parametrize(("op", "shape"), [("SpaceToBatchND", (1, 5, 2)), ("BatchToSpaceND", (2, 3, 2))])
def test_the_gradient_of_moving_blocks_takes_a_fed_block_shape(op, shape):
    move, x = getattr(opreg.raw_ops, op), np.arange(1.0, 1 + np.prod(shape)).reshape(shape)
    block, edges = np.array([2]), np.array([[1, 0]])
    found = opreg.grad(lambda x, block: move(x, block, edges) ** 2)(x, block)
    np.testing.assert_array_equal(found, 2 * x * np.isin(x, move(x, block, edges)))
