"""The vector functions, on each instruction set that the machine has, against float64."""

import math

import numpy as np
import pytest

import opreg as tf

# The greatest error in ULPs, as docs/performance.md states it.
FUNCTIONS = {
    "exp": (tf.exp, np.exp, 1.1),
    "expm1": (tf.math.expm1, np.expm1, 2),
    "log": (tf.math.log, np.log, 1.1),
    "log1p": (tf.math.log1p, np.log1p, 1.5),
    "tanh": (tf.tanh, np.tanh, 1.5),
    "sigmoid": (tf.sigmoid, lambda x: np.exp(-np.logaddexp(0, -x)), 3),
    "erf": (tf.math.erf, np.vectorize(math.erf), 1.5),
    "erfc": (tf.math.erfc, np.vectorize(math.erfc), 6),
    "sin": (tf.sin, np.sin, 2.5),
    "cos": (tf.cos, np.cos, 2.5),
    "softplus": (tf.nn.softplus, lambda x: np.logaddexp(x, 0), 3),
    "rsqrt": (tf.math.rsqrt, lambda x: 1 / np.sqrt(x), 1.5),
    "sqrt": (tf.sqrt, np.sqrt, 0.5),
    "floor": (tf.floor, np.floor, 0),
    "ceil": (tf.math.ceil, np.ceil, 0),
    "rint": (tf.math.rint, np.rint, 0),
    "sign": (tf.sign, np.sign, 0),
}
SPECIAL = [
    0,
    np.inf,
    np.nan,
    1,
    0.5,
    1.5,
    2.5,
    1e-45,
    1e-39,
    1.1754944e-38,
    88.72283,
    88.72284,
    103.9,
    8192,
    3.4028235e38,
]


def arguments(count):
    random = np.random.default_rng(0)
    any_bits = random.integers(2**32, size=count, dtype=np.uint32).view(np.float32)
    usual = random.uniform(-1, 1, count) * random.choice([1, 4, 12, 105, 8000], count)
    return np.concatenate([any_bits, usual, SPECIAL, np.negative(SPECIAL)], dtype=np.float32)


def worst_error(name, x):
    """In ULPs of the exact result. NaN, infinities and the sign of zero must be just right."""
    function, exact, _ = FUNCTIONS[name]
    found = tf.function(function)(x)
    with np.errstate(all="ignore"):
        wanted = exact(x.astype(np.float64))
        rounded = wanted.astype(np.float32)
        is_finite = np.isfinite(rounded)
        np.testing.assert_array_equal(found[~is_finite], rounded[~is_finite])
        if name != "sign":
            np.testing.assert_array_equal(np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0]))
        ulp = np.spacing(np.minimum(np.abs(rounded), np.float32(3e38)))
        return (np.abs(found - wanted) / ulp)[is_finite].max()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_error(name, instruction_set):
    assert "Fused" in tf.explain(FUNCTIONS[name][0], np.ones(3, "f"))
    assert worst_error(name, arguments(20_000)) <= FUNCTIONS[name][2]


@pytest.mark.parametrize("function", [tf.math.erf, tf.math.erfc])
def test_the_error_functions_are_the_same_outside_a_plan(function, instruction_set):
    for x in (arguments(50).reshape(-1, 2).T, np.float32(0.3), np.zeros((2, 0), "f")):
        np.testing.assert_array_equal(function(x), tf.function(function)(x), strict=True)


@pytest.mark.parametrize(
    "function, exact", [(tf.maximum, np.maximum), (tf.minimum, np.minimum), (tf.divide, np.divide)]
)
def test_special_pairs(function, exact, instruction_set):
    x = arguments(0)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(tf.function(function)(x[:, None], x), exact(x[:, None], x))


@pytest.mark.parametrize("width", [3, 8, 16, 37])
def test_nan_wins_a_row_maximum_wherever_it_stands(width, instruction_set):
    x = np.where(np.eye(width), np.nan, -np.inf).astype("f")
    assert np.isnan(tf.function(lambda x: tf.reduce_max(x, -1))(x)).all()
    assert (tf.function(lambda x: tf.reduce_max(x, -1))(np.nan_to_num(x, nan=-np.inf, neginf=-np.inf)) == -np.inf).all()


@pytest.mark.parametrize("dtype, most", [("float64", 20), ("float32", 1), ("float16", 1)])
@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_the_numpy_error_functions(name, dtype, most):
    with np.errstate(all="ignore"), tf.use_kernels(label="reference"):
        x = np.concatenate([np.linspace(-6, 28, 5001), arguments(100)]).astype(dtype)
        wanted = np.array([getattr(math, name)(item) for item in x.tolist()]).astype(dtype)
        np.testing.assert_array_max_ulp(getattr(tf.math, name)(x), wanted, most)
