"""NumPy's functions and an array's methods give on tensors what they give on arrays, dtypes included."""

import random

import numpy as np
import numpy_cases as cases
import pytest

import opreg
from opreg.ops.numpy.protocols import FUNCTIONS

EXPRESSIONS = cases.expressions(cases.METHODS, cases.PRODUCTS, cases.REDUCTIONS, cases.SHAPING, cases.SELECTING)
UFUNCS = [
    name for name in FUNCTIONS if isinstance(found := getattr(np, name, None), np.ufunc) and found.signature is None
]
OTHER_DTYPES = ["float64", "float16", "int64", "int32", "int8", "uint8", "bool"]
EDGES = np.float32([0.0, -0.0, 1, -1, 0.5, 8, 1000, -2.5, 1e30, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_functions(text):
    assert cases.compare(text, "float32", "function" if "len(" in text else "symbolic")
    # NumPy scales a transform of halves by a half, and so is less exact.
    dtypes = [dtype for dtype in OTHER_DTYPES if dtype != "float16" or "fft" not in text]
    cases.compare(text, random.Random(text).choice(dtypes), "static")


@pytest.mark.heavy
@pytest.mark.parametrize("dtype", ["int32", "uint8"])
def test_functions_as_opreg_function_traces_them(dtype):
    assert sum(cases.compare(text, dtype, "function") for text in EXPRESSIONS) > 0.9 * len(EXPRESSIONS)


@pytest.mark.parametrize("text", cases.expressions(cases.SIZES_AS_NUMBERS))
def test_numpy_takes_a_traced_dim_for_an_int(text):
    assert cases.compare(text, "float32", "function")


def ufunc_calls(name):
    if getattr(np, name).nin == 1:
        return [f"np.{name}(np.where(m, m, True))" if name == "reciprocal" else f"np.{name}(m)"]
    # An integer must not be divided by 0, nor raised to a negative power.
    second = "np.where(v, np.abs(v), True)"
    return [
        f"np.{name}(m, {second})",
        f"np.{name}(m, 2)",
        f"np.{name}(1.5, {second})",
        f"np.{name}(j[:, :1], {second})",
    ]


@pytest.mark.parametrize("name", UFUNCS)
def test_ufuncs(name):
    rng, calls = random.Random(name), ufunc_calls(name)
    tried = [cases.compare(calls[0], dtype, "static") for dtype in ("float32", "int16")]
    tried += [cases.compare(text, rng.choice(OTHER_DTYPES), "static") for text in calls]
    assert any(tried)


@pytest.mark.parametrize(
    "name", [name for name in UFUNCS if any(t[0] == "f" or t[0] == "d" for t in getattr(np, name).types)]
)
def test_ufuncs_at_zeros_infinities_and_nan(name):
    ufunc = getattr(np, name)
    arrays = [EDGES[:, None], EDGES][: ufunc.nin]
    with np.errstate(all="ignore"):
        expected = ufunc(*arrays)
    cases.assert_same(opreg.function(lambda *xs: ufunc(*xs))(*arrays), expected, name)


def test_logarithms_are_exact_at_powers():
    exponents = np.arange(23.0)
    assert opreg.function(lambda x: np.log2(x))(2**exponents).tolist() == exponents.tolist()
    assert opreg.function(lambda x: np.log10(x))(10**exponents).tolist() == exponents.tolist()


@pytest.mark.parametrize(
    "text",
    ["m @ v", "v @ a.mT", "v @ v", "a @ v", "[1, 2, 3, 4] @ m.T", "m @ [1, 2, 3, 4]", "np.ones(4, 'float32') @ m.T"],
)
def test_matmul_takes_vectors(text):
    assert cases.compare(text.replace("[1, 2, 3, 4]", "np.float32([1, 2, 3, 4])"), "float32", "symbolic")
    assert cases.compare(text, "int64" if "[1" in text else "float32", "function")


@pytest.mark.parametrize(
    "text",
    [
        "a.std(1, ddof=1)", "np.linalg.norm(a, axis=0)", "a[:, i, [-1]]", "np.take_along_axis(a, j[None], -1)",
        "np.pad(a, 2, 'reflect')", "np.logaddexp(a, a[0])", "np.hypot(a, 2)", "np.log2(abs(a))", "np.median(a, 1)",
        "a[a > 0]", "a @ a[0, 0]", "np.clip(a, -0.5, 0.5)", "np.tril(a).cumsum()", "np.quantile(a, 0.3, 2)",
    ],
)  # fmt: skip
def test_gradients_agree_with_differences(text):
    rng = np.random.default_rng(0)
    a, direction = rng.normal(size=(2, 2, 3, 4))
    i, j = cases.arguments("ij", None, cases.SIZES[0], rng)
    loss = eval(f"lambda a: np.sin({text}).sum()", {"np": np, "i": i, "j": j})
    slope = (loss(a + 1e-6 * direction) - loss(a - 1e-6 * direction)) / 2e-6
    assert np.vdot(np.asarray(opreg.grad(loss)(a)), direction) == pytest.approx(slope, rel=1e-5)
