"""Gradients at ties, zeros and broadcasts, and of higher orders. `check_op` holds each op to finite differences."""

import numpy as np
import pytest

import opreg as tf

BINARY = [
    *(tf.add, tf.subtract, tf.multiply, tf.divide, tf.pow, tf.maximum, tf.minimum, tf.atan2, tf.truncatemod),
    *(tf.math.squared_difference, tf.math.floormod, tf.math.xlogy, tf.math.xdivy, tf.math.xlog1py),
    *(tf.math.divide_no_nan, tf.math.multiply_no_nan),
    lambda a, b: tf.where(a > b, a, b),
    lambda a, b: tf.matmul(a[:, None, None], b[:, None, None]),
    lambda a, b: tf.einsum("...,...->...", a, b),
    lambda a, b: tf.linalg.solve(a[:, None, None], b[:, None, None]),
]


@pytest.mark.parametrize("function", BINARY)
@pytest.mark.parametrize("declared", [[None], None])
def test_two_unknown_dims_may_broadcast(function, declared):
    with tf.Graph() as graph:
        inputs = [tf.placeholder("float64", declared) for _ in range(2)]
        grads = tf.gradients(function(*inputs), inputs)
    one, many = np.array([2.0]), np.array([1.0, 2.5, 3.0])
    for short in (0, 1):
        stretched = graph.run(grads, {inputs[short]: one.repeat(3), inputs[1 - short]: many})
        found = graph.run(grads, {inputs[short]: one, inputs[1 - short]: many})
        np.testing.assert_allclose(found[short], stretched[short].sum(keepdims=True), strict=True)
        np.testing.assert_allclose(found[1 - short], stretched[1 - short], strict=True)
        assert graph.run(grads[short], {inputs[short]: one, inputs[1 - short]: many[:0]}).tolist() == [0]


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (lambda x: x * [1.0, 2.0, 3.0], [2], [6]),
        (lambda x: tf.reduce_sum(tf.gather(x, [2, 2, 0])) + tf.reduce_sum(x * x), [1, 2, 3], [3, 4, 8]),
        (tf.reduce_max, [3, 1, 3], [0.5, 0, 0.5]),
        (tf.reduce_prod, [2, 0, 3], [0, 6, 0]),
        (tf.reduce_prod, [0, 0, 3], [0, 0, 0]),
        (tf.math.cumprod, [2, 0, 3], [1, 8, 0]),
        (lambda x: tf.norm(x) + tf.norm(x, 3), [0, 0], [0, 0]),
        (lambda x: x**0, [0, 2], [0, 0]),
        (lambda x: 0**x, [2], [0]),
        (lambda x: tf.clip_by_norm(x, 1.0), [0, 0], [1, 1]),
        (lambda x: tf.clip_by_value(x, 0, 1), [-1, 0, 1, 2], [0, 1, 1, 0]),
        (lambda x: tf.nn.sigmoid_cross_entropy_with_logits(tf.ones_like(x), x), [0, 1000, -1000], [-0.5, 0, -1]),
        (lambda x: tf.sort(x) * [1.0, 2.0, 3.0], [5, 4, 5], [2, 1, 3]),
        (lambda x: tf.math.top_k(x, 2).values, [1, 1, 1], [1, 1, 0]),
        (lambda x: tf.unique(x).y, [7, 8, 7], [1, 1, 0]),
        (lambda x: tf.dynamic_stitch([[1, 1]], [x]), [5, 7], [0, 1]),  # The first write is lost.
        (lambda x: tf.math.bincount([0, 5, 1], x, maxlength=2), [1, 1, 1], [1, 0, 1]),
        (lambda x: tf.repeat(x, [0, 2, 0]), [1, 1, 1], [0, 2, 0]),
        (lambda x: tf.pad(x, [[2, 0]], "REFLECT"), [1, 1, 1], [1, 2, 2]),
        (lambda x: tf.random.shuffle(x) ** 2, [1, 2, 3], [2, 4, 6]),
        (tf.linalg.det, [[1, 2], [2, 4]], [[4, -2], [-2, 1]]),
        (lambda x: tf.stop_gradient(x) * x, [3], [3]),
    ],
)
def test_gradient(function, x, expected):
    np.testing.assert_allclose(tf.grad(function)(np.array(x, "float64")), expected, atol=1e-12)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.reduce_logsumexp(x, 0),
        lambda x: tf.nn.softmax(x, 0) * x,
        lambda x: tf.nn.gelu(x) + tf.nn.silu(x),
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits([2, 0], x),
        lambda x: tf.nn.softmax_cross_entropy_with_logits(x * x, x),
        lambda x: tf.math.reduce_std(x, 1),
        lambda x: tf.math.l2_normalize(x, -1),
        lambda x: tf.reduce_prod(x * [[1, 0, 1], [1, 1, 1]] + x[0, 0], [0, 1]),
        lambda x: tf.linalg.cholesky(tf.matmul(x, x, transpose_b=True)),
        lambda x: tf.tile(tf.concat([x, x[::-1] ** 2], 1), [1, 2]) ** 2,
        lambda x: tf.boolean_mask(tf.sort(x, 0) * x, x > 0) ** 2,
    ],
)
def test_second_and_third_order(function):
    x, direction = np.random.default_rng(1).standard_normal((2, 2, 3))

    def along(f):
        return lambda x: tf.reduce_sum(tf.grad(f)(x) * direction)

    lower = along(function)
    for _ in range(2):
        slope = (lower(x + 1e-5 * direction) - lower(x - 1e-5 * direction)) / 2e-5
        lower = along(lower)
        assert lower(x) == pytest.approx(slope, rel=1e-5, abs=1e-6)


def test_complex_gradients_are_refused():
    with pytest.raises(tf.errors.DTypeError, match="complex"):
        tf.grad(lambda x: tf.abs(tf.complex(x, x)))(np.ones(2))
