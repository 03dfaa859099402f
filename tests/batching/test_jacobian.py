"""`jacobian`, against formulas and finite differences."""

import numpy as np
import pytest

import opreg

RANDOM = np.random.default_rng(0)
X, W = RANDOM.normal(size=3), RANDOM.normal(size=(2, 3))


def by_differences(fn, x):
    steps = 1e-6 * np.eye(x.size).reshape(x.size, *x.shape)
    columns = np.stack([(fn(x + step) - fn(x - step)) / 2e-6 for step in steps], -1)
    return columns.reshape(columns.shape[:-1] + x.shape)


FUNCTIONS = {
    "dense": lambda w: opreg.nn.softmax(w * X) @ opreg.transpose(w),
    "scalar": lambda w: opreg.reduce_prod(w),
    "gather": lambda w: opreg.gather(w, [1, 1, 0]) ** 2,
    "mask": lambda w: opreg.boolean_mask(w * w, w > 0),
    "cond": lambda w: opreg.cond(w[0, 0] > 0, lambda: opreg.sin(w), lambda: w * w),
    "scan": lambda w: opreg.scan(lambda h, row: opreg.tanh(h * row), w, X),
    "while": lambda w: opreg.while_loop(lambda h: opreg.norm(h) < 9, lambda h: [h * (2 + w * w)], [w])[0],
    "vmap": opreg.vmap(opreg.cumsum),
    "hessian": opreg.grad(lambda w: opreg.reduce_logsumexp(w * w)),
    "twice": opreg.jacobian(lambda w: opreg.sin(w[0] * w[1])),
    "constant": lambda w: X,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_agrees_with_finite_differences(name):
    expected = by_differences(opreg.function(FUNCTIONS[name]), W)
    for jacobian in (opreg.jacobian(FUNCTIONS[name]), opreg.function(opreg.jacobian(FUNCTIONS[name]))):
        found = jacobian(W)
        assert found.shape == expected.shape
        np.testing.assert_allclose(found, expected, atol=1e-6, rtol=1e-6)


def test_nests_argnums_and_aux():
    def fn(params, scale):
        return {"y": params["x"] * scale, "total": opreg.reduce_sum(params["x"])}, ("note", scale + 1)

    found, aux = opreg.jacobian(fn, (0, 1), has_aux=True)({"x": X}, np.array(2.0))
    np.testing.assert_array_equal(found["y"][0]["x"], 2 * np.eye(3))
    np.testing.assert_array_equal(found["y"][1], X)
    assert (found["total"][0]["x"].tolist(), found["total"][1], aux) == ([1, 1, 1], 0, ("note", 3))
    assert opreg.jacobian(lambda x: x * x)(3.0) == 6


def test_all_rows_see_one_random_draw():
    def noisy(x):
        noise = opreg.random.normal([3], dtype="float64")
        return opreg.reduce_sum(x * noise) * np.ones(4), noise

    found, noise = opreg.jacobian(noisy, has_aux=True)(X)
    np.testing.assert_array_equal(found, np.tile(noise, (4, 1)))


def test_it_can_be_mapped_and_differentiated():
    np.testing.assert_allclose(opreg.vmap(opreg.jacobian(opreg.sin))(W), np.cos(W)[:, None] * np.eye(3))
    np.testing.assert_allclose(opreg.grad(lambda w: opreg.jacobian(lambda x: x * x * w)(X))(X), 2 * X)


def test_ragged_arguments_and_results():
    rows = opreg.ragged.constant([[1.0, 2.0], [], [3.0]])
    sums = opreg.jacobian(lambda r: opreg.reduce_sum(r * r, 1))(rows)
    assert sums.to_list() == [[[2, 4], [], [0]], [[0, 0], [], [0]], [[0, 0], [], [6]]]
    assert opreg.jacobian(opreg.reduce_sum)(rows).to_list() == [[1, 1], [], [1]]
    assert opreg.jacobian(lambda scale: rows * scale)(2.0).to_list() == rows.to_list()
    assert opreg.jacobian(lambda r: 2 * r)(rows).to_list()[2] == [[[0, 0], [], [2]]]


def test_an_integer_result_is_refused():
    with pytest.raises(TypeError, match="only float results"):
        opreg.jacobian(opreg.argmax)(X)
