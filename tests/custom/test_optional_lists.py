"""A custom op's list input may be optional."""

import numpy as np
import pytest

import opreg

X = np.array([1.0, 2.0])


@pytest.fixture(params=[False, True], ids=["gradient from ops", "gradient on arrays"])
def total(request):
    @opreg.custom_op("[n],[n] -> [n]")
    def total(x: np.ndarray, extras: list[np.ndarray] | None = None) -> np.ndarray:
        return -x if extras is None else x + sum(extras)

    @total.gradient(numpy=request.param)
    def _(grad, x, extras):
        return (-grad, None) if extras is None else (grad, [grad] * len(extras))

    return total


@pytest.mark.parametrize(
    ("call", "factor"),
    [
        (lambda total, x: total(x), -1),
        (lambda total, x: total(x, None), -1),
        (lambda total, x: total(x, []), -1),
        (lambda total, x: total(x=x, extras=None), -1),
        (lambda total, x: total(x, [x, x]), 3),
        (lambda total, x: total(x, extras=[x]), 2),
    ],
)
def test_the_functions_see_none_or_the_list(total, call, factor):
    assert call(total, X).tolist() == (factor * X).tolist()
    assert opreg.function(lambda x: call(total, x))(X).tolist() == (factor * X).tolist()
    assert opreg.grad(lambda x: opreg.reduce_sum(call(total, x)))(X).tolist() == [factor, factor]


def test_a_list_that_is_not_optional_is_needed():
    @opreg.custom_op("[n] -> [n]")
    def first(xs: list[np.ndarray]) -> np.ndarray:
        return xs[0]

    with pytest.raises(opreg.errors.InvalidArgumentError, match="missing"):
        first()
