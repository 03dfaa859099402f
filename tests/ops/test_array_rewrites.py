"""Plans drop the array ops that shapes prove needless, and keep those that do work or may fail."""

import re

import numpy as np
import pytest

import opreg as tf
from opreg.errors import ShapeError

DATA = np.arange(24, dtype="float32").reshape(2, 3, 4) / 7


def traced(function):
    return tf.function(function, [tf.TensorSpec("[b,s,4]", "float32")])


def steps(function):
    with tf.use_kernels(label="reference"):  # Which are not fused.
        return re.findall(r"^\S+: .* = (\w+)\(.*#", tf.explain(function), re.MULTILINE)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: tf.reshape(x, tf.shape(x)), []),
        (lambda x: tf.reshape(tf.reshape(x, [-1, 4]), tf.shape(x)), []),
        (lambda x: tf.reshape(tf.expand_dims(x, 0), [-1]), ["Reshape"]),
        (lambda x: tf.raw_ops.Cast(x, DstT="float32"), []),
        (lambda x: tf.cast(tf.cast(x, tf.float64), tf.float32), []),
        (lambda x: tf.cast(tf.cast(x, tf.float16), tf.float32), ["Cast", "Cast"]),
        (lambda x: tf.broadcast_to(x, tf.shape(x)), []),
        (lambda x: tf.transpose(x, [0, -2, -1]), []),
        (lambda x: tf.transpose(tf.transpose(x)), []),
        (lambda x: tf.transpose(tf.transpose(x, [1, 2, 0]), [1, 2, 0]), ["Transpose"]),
        (lambda x: tf.ensure_shape(x, [None, None, 4]), []),
        (lambda x: tf.ensure_shape(x, "[b,s,4]"), []),
        (lambda x: tf.tile(x, [1, 1, 1]), []),
        (lambda x: tf.pad(x, [[0, 0]] * 3), []),
        (lambda x: tf.slice(x, [0, 0, 0], [-1, -1, 4]), []),
        (lambda x: x[:, ..., :9], []),
        (lambda x: tf.strided_slice(x, [0], [0], [-1], 1, 1), ["StridedSlice"]),
        (lambda x: tf.reduce_sum(x, []), []),
        (tf.grad(lambda x: tf.exp(x) + x), ["Exp", "OnesLike", "Mul"]),
    ],
)
def test_steps(function, expected):
    assert [step for step in steps(traced(function)) if step != "AddV2"] == expected
    np.testing.assert_allclose(traced(function)(DATA), function(DATA), 5e-7, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.ensure_shape(x, [5, None, 4]),
        lambda x: tf.reshape(tf.reshape(x, [-1, 5]), tf.shape(x)),
        lambda x: tf.reshape(tf.squeeze(x, 0), [-1]),
        lambda x: tf.broadcast_to(x, [5, 3, 4]),
    ],
)
def test_errors_are_kept(function):
    with pytest.raises(ShapeError):
        traced(function)(DATA)


def test_a_dense_layer_is_direct_calls():
    layer = tf.function(lambda x, w, b: tf.nn.relu(tf.tanh(tf.nn.bias_add(x @ w, b)) * 2))
    plan = (
        layer._trace_for(tuple(x.astype(float) for x in (DATA[0], DATA[1].T, DATA[0, 0, :3])), {})[0]
        .planner()
        .general_plan
    )
    add, multiply = (tf.list_kernels(op)[0].function for op in ("AddV2", "Mul"))  # In C, where that was built.
    assert [step.function for step in plan.program.steps] == [np.ndarray.dot, add, np.tanh, multiply, np.maximum]
