"""Right ops with awkward traits, which `check_op` must not accuse; and what its report says."""

import numpy as np
import pytest
from numpy.typing import NDArray

import opreg
from opreg.testing import check_op

Floats = NDArray[np.floating]
X = np.array([[0.0, 1.0, -2.0], [1.0, 1.0, 0.5]])
POSITIVE = np.array([1e-6, 0.25, 40.0])


def checked_log(x):
    if (x <= 0).any():
        raise opreg.errors.InvalidArgumentError("x must be positive")
    return np.log(x)


def as_like(x, like):
    return opreg.cast(x, like.dtype)


ELEMENTWISE = {
    "kink at a sample point": (np.abs, lambda g, x: g * opreg.sign(x), X),
    "kinks at both ends": (lambda x: x.clip(0, 1), lambda g, x: g * as_like((x > 0) & (x < 1), x), X),
    "jumps": (np.floor, lambda g, x: 0 * g, X),
    "NaN outside its domain": (np.sqrt, lambda g, x: g / (2 * opreg.sqrt(x)), POSITIVE),
    "raises outside its domain": (checked_log, lambda g, x: g / x, POSITIVE),
    "pole": (lambda x: 1 / x, lambda g, x: -g / (x * x), X),
    "steep": (lambda x: np.exp(20 * x), lambda g, x: 20 * g * opreg.exp(20 * x), X),
    "fast oscillation": (lambda x: np.sin(300 * x), lambda g, x: 300 * g * opreg.cos(300 * x), X),
    "saturated": (np.tanh, lambda g, x: g * (1 - opreg.tanh(x) ** 2), 30 * X),
    "large offset": (lambda x: x + 1e6, lambda g, x: g, X),
    "large inputs": (np.square, lambda g, x: 2 * g * x, 1e8 * X),
    "tiny inputs": (np.square, lambda g, x: 2 * g * x, 1e-8 * X),
    "infinities in the sample": (np.negative, lambda g, x: -g, np.array([np.inf, np.nan, 1])),
    "returns its input": (lambda x: x, lambda g, x: g, X),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise(name, dtype):
    function, gradient, x = ELEMENTWISE[name]

    @opreg.custom_op("[...] -> [...]")
    def op(x: NDArray[np.float32 | np.float64]):
        return function(x)

    op.gradient(gradient)
    assert check_op(op, x=x.astype(dtype)).gradient_order == 2


def test_ties_and_a_reduction_that_needs_an_element():
    @opreg.custom_op("[n,k] -> [n] if k >= 1")
    def row_max(x: Floats):
        return x.max(1)

    @row_max.gradient(numpy=True)
    def row_max_grad(grad, x):
        return grad[:, None] * (np.arange(x.shape[1]) == x.argmax(1)[:, None])

    report = check_op(row_max, x=X)
    assert report.gradient_order == 1 and "second-order gradient cannot be built" in report.doubts[0]


def test_a_matrix_that_must_be_invertible():
    @opreg.custom_op("[n,n],[n] -> [n]")
    def solve(a: NDArray[np.float64], b: NDArray[np.float64]):
        return np.linalg.solve(a, b)

    @solve.gradient
    def solve_grad(grad, a, b, *, output):
        d_b = solve(opreg.transpose(a), grad)
        return -d_b[:, None] * output, d_b

    assert check_op(solve, a=np.eye(3) + 0.1 * np.arange(9).reshape(3, 3), b=X[0]).gradient_order == 2


def test_a_size_that_depends_on_data():
    @opreg.custom_op("[n] -> [m<=n]")
    def positives(x: Floats):
        return x[x > 0]

    @positives.gradient(numpy=True)
    def positives_grad(grad, x):
        result = np.zeros_like(x)
        result[x > 0] = grad
        return result

    report = check_op(positives, x=X[0])
    assert report.gradient_order == 1 and report.imprecise == []


def test_stateful():
    rng = np.random.default_rng(0)

    @opreg.custom_op("[...] -> [...]", stateful=True)
    def noisy(x: Floats):
        return x + rng.random(x.shape).astype(x.dtype)

    noisy.gradient(lambda grad, x: grad)
    assert check_op(noisy, x=X).gradient_order == 2


def test_strings():
    @opreg.custom_op("[n] -> [m]")
    def split(lines: NDArray[np.object_], *, separator: str = " "):
        return np.array([word for line in lines for word in line.split(separator.encode())], object)

    report = check_op(split, lines=["a b", "", "k\0"])
    assert report.cases > 3 and report.imprecise == []


def test_lists_of_several_dtypes_and_an_optional_output():
    opreg.register_op("Pass", ["xs: Ts"], ["ys: Ts", "count: int64?"], ["Ts: list(type)", "counts: bool = false"])
    opreg.shape_fn("Pass")(lambda c: (c.input("xs"), [] if c.attr("counts") else None))
    opreg.kernel("Pass")(lambda xs, *, counts: (xs, len(xs) if counts else None))
    opreg.gradient("Pass")(lambda op, grads, _: [grads])
    assert check_op("Pass", xs=[X, np.arange(2), np.array([b"a"], object)]).gradient_order == 2


def test_a_rival_that_sums_in_another_order():
    @opreg.custom_op("[n] -> []")
    def total(x: Floats):
        return x.sum()

    opreg.kernel("total", priority=1)(lambda x: sum(x[::-1], x.dtype.type(0)))
    x = np.random.default_rng(0).standard_normal(500).astype("f")
    assert len(check_op(total, x=x - x.mean()).kernels) == 2


def test_an_input_of_sizes_does_not_make_vast_cases():
    largest = []

    @opreg.custom_op("[rank] -> [*sizes]")
    def ones(sizes: NDArray[np.int64]) -> NDArray[np.float32]:
        largest.append(np.prod(sizes))
        assert largest[-1] < 10**6
        return np.ones(sizes, "f")

    check_op(ones, sizes=[3, 4])
    assert max(largest) < 10**6


@pytest.mark.parametrize(
    ("shape", "imprecise"),
    [
        ("[n,k] -> [k,2*n]", []),
        ("[n,k] -> [?,2*n]", ["output.shape[0], which appears to be x.shape[1]"]),
        ("[n,k] -> [k,m]", ["output.shape[1]"]),
        ("[n,k] -> ?", ["output.shape[0], which appears to be x.shape[1]", "output.shape[1]"]),
    ],
)
def test_precision(shape, imprecise):
    report = check_op(opreg.custom_op(shape, name="Op")(lambda x: np.tile(x.T, 2)), x=X)
    assert report.imprecise == imprecise
    assert all(f"left unknown: {item}" in str(report) for item in imprecise)


def test_the_sample_is_left_alone():
    x = X.copy()
    with pytest.raises(AssertionError):
        check_op(opreg.custom_op("[...] -> [...]", name="Op")(lambda x: np.negative(x, out=x)), x=x)
    assert np.array_equal(x, X)
