"""Indexing and operators on a graph's tensors, against NumPy."""

import operator
import random

import numpy as np
import pytest

import opreg as tf
from opreg.errors import DTypeError, OpError


def random_key(rng):
    def entry():
        bounds = [rng.choice([None, None, *range(-5, 6), 2**70, -(2**70)]) for _ in range(2)]
        window = slice(*bounds, rng.choice([None, 1, 2, -1, -3]))
        return rng.choice([window, window, window, rng.randint(-3, 3), None, ...])

    return tuple(entry() for _ in range(rng.randint(0, 4)))


@pytest.mark.parametrize("declared", ["static", "symbolic", "unranked"])
def test_random_keys(declared):
    rng = random.Random(declared)
    for _ in range(120):
        shape, key = [rng.randint(0, 4) for _ in range(rng.randint(0, 3))], random_key(rng)
        data = np.arange(np.prod(shape)).reshape(shape).astype("float64")

        def run(shape=shape, key=key, data=data):
            with tf.Graph() as graph:
                x = tf.placeholder("float64", {"static": shape, "symbolic": [None] * len(shape)}.get(declared))
                y = x[key]
                return y.shape, *graph.run([y, tf.gradients(y, x)[0]], {x: data})

        try:
            expected = data[key]
        except IndexError:
            with pytest.raises(OpError):
                run()
            continue
        inferred, result, grad = run()
        assert inferred.is_compatible_with(expected.shape), key
        np.testing.assert_array_equal(result, expected, strict=True, err_msg=str(key))
        np.testing.assert_array_equal(grad, np.isin(data, expected), err_msg=str(key))


def test_bounds_that_are_fed():
    data = np.arange(5)
    window = tf.function(lambda x, start, stop, step: x[start:stop:step])
    for start in range(-7, 8):
        for stop in range(-7, 8, 2):
            for step in (-2, 1):
                assert window(data, *np.int32([start, stop, step])).tolist() == data[start:stop:step].tolist()


@pytest.mark.parametrize(
    "key", [[2, 0, 2], [True, False, True], np.eye(3, 2, dtype=bool), np.array([[1], [0]])], ids=str
)
def test_arrays_and_masks(key):
    data = np.arange(12).reshape(3, 2, 2)
    np.testing.assert_array_equal(tf.function(lambda x: x[key])(data), data[key], strict=True)


@pytest.mark.parametrize(
    ("key", "error"), [(1.0, DTypeError), ((0, [1.0]), DTypeError), ([True], OpError), ([-4], IndexError)]
)
def test_bad_keys(key, error):
    with pytest.raises(error):
        tf.function(lambda x: x[key])(np.ones((3, 2)))


@pytest.mark.parametrize(
    "name",
    ["add", "sub", "mul", "floordiv", "mod", "truediv", "and_", "or_", "xor", "lt", "le", "gt", "ge", "eq", "ne"],
)
def test_operators_on_integers(name):
    apply, x, y = getattr(operator, name), np.int32([7, -7, 2]), np.int32([2, -3, 2])
    np.testing.assert_array_equal(tf.function(lambda a, b: apply(a, b))(x, y), apply(x, y), strict=True)
    np.testing.assert_array_equal(tf.function(lambda b: apply(5, b))(y), apply(5, y), strict=True)


def test_operators_follow_the_dtype():
    assert tf.function(lambda x: ~x)(np.uint8([1])).tolist() == [254]
    assert tf.function(lambda x: ~x ^ x)(np.array([True])).tolist() == [True]
    assert tf.function(lambda x: "<" + x + ">")(np.array([b"a\0"], object)).tolist() == [b"<a\0>"]
    np.testing.assert_array_equal(tf.function(lambda x: abs(x))(np.array([3 + 4j])), np.array([5.0]), strict=True)


def test_numpy_scalars_take_the_tensors_dtype():
    scaled = tf.function(lambda x: np.int64(3) * x / np.sqrt(4))(np.float32([2]))
    np.testing.assert_array_equal(scaled, np.float32([3]), strict=True)
    with pytest.raises(DTypeError):
        tf.function(lambda x: x * np.float64(0.5))(np.int32([2]))
