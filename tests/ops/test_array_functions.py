"""The functions that are built from several ops, eagerly and traced."""

import numpy as np
import pytest

import opreg as tf
from opreg.errors import InvalidArgumentError

X = np.array([[1.5, -2, 0.25], [3, 0.5, -1]], "float32")
SQUARE = X @ X.T


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: tf.boolean_mask(x, [True, False, True], axis=-1), X[:, ::2]),
        (lambda x: tf.boolean_mask(x, [0, 2]), X[1:]),
        (lambda x: tf.reshape(x, [np.prod([1, 3]), tf.shape(x)[0]]), X.reshape(3, 2)),
        (lambda x: tf.sort(x, tf.constant(0)), np.sort(X, 0)),
        (lambda x: tf.linalg.global_norm([None]), np.zeros((), "float32")),
        (lambda x: tf.sequence_mask([1, 0, 2]), np.array([[1, 0], [0, 0], [1, 1]], bool)),
        (lambda x: tf.eye(tf.shape(x)[0], 3, batch_shape=[1]), np.eye(2, 3, dtype="float32")[None]),
        (lambda x: tf.linspace(x[0], 5.0, 4, axis=-1), np.linspace(X[0], 5, 4, axis=-1, dtype="float32")),
        (lambda x: tf.linspace(0, 10, 1), np.zeros(1)),
        (lambda x: tf.stack(tf.meshgrid(x[0], x[:, 0])), np.stack(np.meshgrid(X[0], X[:, 0]))),
        (lambda x: tf.range(1, 2, 0.25), np.float32([1, 1.25, 1.5, 1.75])),
        (lambda x: tf.one_hot([1, -1], 2, axis=0), np.float32([[0, 0], [1, 0]])),
        (lambda x: tf.clip_by_norm(x, 3.0, [1]), X * np.float32([[1], [3 / np.linalg.norm(X[1])]])),
        (lambda x: tf.clip_by_global_norm([x, None, x], 1.0)[0][2], X / np.linalg.norm([X, X])),
        (lambda x: tf.reverse_sequence(x, [2, 0], 1, 0), np.stack([X[0, [1, 0, 2]], X[1]])),
        (lambda x: tf.unravel_index([2, 4], tf.shape(x)), np.int32([[0, 1], [2, 1]])),
        (lambda x: tf.saturate_cast(x[0] * 1e10, tf.int32), np.int32([2**31 - 1, -(2**31), 2**31 - 1])),
        (lambda x: tf.saturate_cast([-5, 7, 300], tf.uint8), np.uint8([0, 7, 255])),
        (lambda x: tf.saturate_cast(np.float16([np.inf, 9]), tf.int32), np.int32([2**31 - 1, 9])),
        (lambda x: tf.saturate_cast([-1e9, np.nan], tf.float16), np.float16([-65504, np.nan])),
        (lambda x: tf.math.confusion_matrix([1, 0, 1], [0, 0, 0]), np.int32([[1, 0], [2, 0]])),
        (lambda x: tf.math.in_top_k([2, 2], x, 2), np.array([True, False])),
        (lambda x: tf.math.polyval([1, 2, 3], x), X * X + 2 * X + 3),
        (lambda x: tf.math.zero_fraction(tf.nn.relu(x)), np.array(1 / 3, "float32")),
        (lambda x: tf.math.is_non_decreasing([1, 1]) & ~tf.math.is_strictly_increasing([1, 1]), np.array(True)),
        (lambda x: tf.math.reciprocal_no_nan([0, 2]), np.float32([0, 0.5])),
        (lambda x: tf.math.xlog1py([0.0, 2.0], [-1.0, 1.0]), np.float32([0, np.log(4)])),
        (lambda x: tf.bitwise.left_shift(1, [2, 99, -1]), np.int32([4, -(2**31), 1])),
        (lambda x: tf.nn.leaky_relu(np.int32([-5])), np.float32([-1])),
        (lambda x: tf.nn.batch_normalization(x, *tf.nn.moments(x, [0]), 1, 2, 0), (X - X.mean(0)) / X.std(0) * 2 + 1),
        (lambda x: tf.nn.weighted_cross_entropy_with_logits(tf.ones_like(x), x, 3), 3 * np.log1p(np.exp(-X))),
        (lambda x: tf.linalg.normalize(x, 1, -1)[0], X / abs(X).sum(1, keepdims=True)),
        (lambda x: tf.linalg.trace(x), np.array(2, "float32")),
        (lambda x: tf.linalg.matvec(x, x[0]), SQUARE[0]),
        (lambda x: tf.linalg.adjoint(tf.complex(x, x)), (X - 1j * X).T),
        (lambda x: tf.linalg.inv(x[:, :2], adjoint=True), np.linalg.inv(X[:, :2]).T),
        (lambda x: tf.linalg.solve(SQUARE, x), np.linalg.solve(SQUARE, X)),
    ],
)
def test_result(function, expected):
    for call in (function, tf.function(function)):
        np.testing.assert_allclose(call(X), expected, rtol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tf.reverse_sequence(X, [4, 0], 1, 0), r"got 4 at \[0\]"),
        (lambda: tf.unravel_index(6, [2, 3]), "inside dims: got 6"),
        (lambda: tf.linalg.inv(np.ones((2, 2))), "singular"),
        (lambda: tf.linalg.cholesky(-SQUARE), "not positive definite"),
        (lambda: tf.repeat(X, [1, -1], 0), "negative"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InvalidArgumentError, match=message):
        call()


def test_static_helpers():
    assert str(tf.broadcast_static_shape("[n,1]", [3])) == "[n,3]"
    assert tf.executing_eagerly() and tf.is_tensor(X) and not tf.is_tensor([1])
    with tf.Graph():
        x = tf.placeholder("float32", "[n,3]")
        assert not tf.executing_eagerly() and tf.is_tensor(x)
        assert tf.get_static_value(tf.shape(x)[1] + 1) == 4 and tf.get_static_value(tf.shape(x)) is None
        assert tf.get_static_value(tf.constant(np.ones(1000))).sum() == 1000


def test_what_is_absent_names_its_replacement():
    with pytest.raises(AttributeError, match=r"opreg\.grad"):
        tf.GradientTape()
