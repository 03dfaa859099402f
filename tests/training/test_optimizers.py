"""The optimizers, against their textbook formulas."""

import dataclasses
import pickle

import numpy as np
import pytest

import opreg
from opreg.errors import OpError
from opreg.optimizers import SGD, Adagrad, Adam

RANDOM = np.random.default_rng(0)
START, GRADS = RANDOM.normal(size=(5, 2)), RANDOM.normal(size=(4, 5, 2))


def sgd(grad, state, step):
    return 0.1 * grad


def momentum(grad, state, step):
    state[0] = 0.9 * state[0] + grad
    return 0.1 * state[0]


def nesterov(grad, state, step):
    return 0.9 * momentum(grad, state, step) + 0.1 * grad


def adagrad(grad, state, step):
    state[0] += grad**2
    return 0.1 * grad / np.sqrt(0.1 + state[0] + 1e-7)


def adam(grad, state, step):
    state[0], state[1] = 0.9 * state[0] + 0.1 * grad, 0.999 * state[1] + 0.001 * grad**2
    return 0.1 * state[0] / (1 - 0.9**step) / (np.sqrt(state[1] / (1 - 0.999**step)) + 1e-8)


each_optimizer = pytest.mark.parametrize(
    ("make", "formula"),
    [
        (lambda: SGD(0.1), sgd),
        (lambda: SGD(0.1, 0.9), momentum),
        (lambda: SGD(0.1, 0.9, nesterov=True), nesterov),
        (lambda: Adagrad(0.1), adagrad),
        (lambda: Adam(0.1), adam),
    ],
)


@each_optimizer
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5), ("float16", 1e-2)])
def test_dense_steps(make, formula, dtype, tolerance):
    optimizer, param, expected, state = make(), START.astype(dtype), START.copy(), np.zeros((2, 5, 2))
    scalar = np.array(START[0, 0], dtype)
    for step, grad in enumerate(GRADS, 1):
        optimizer.step({"w": [param.T], "s": scalar}, {"s": grad[0, 0], "w": (grad.T,)})
        expected -= formula(grad, state, step)
    np.testing.assert_allclose(param, expected, atol=tolerance)
    np.testing.assert_allclose(scalar, expected[0, 0], atol=tolerance)


@each_optimizer
def test_sparse_steps_add_up_repeats_and_leave_other_rows_alone(make, formula):
    optimizer, param, expected, state = make(), START.copy(), START.copy(), np.zeros((2, 5, 2))
    for step, (indices, grad) in enumerate(zip([[3, 0, 3], [1, 1], [], [3, 1]], GRADS, strict=True), 1):
        slices = opreg.IndexedSlices(grad[: len(indices)], np.int32(indices), [5, 2])
        optimizer.step(param, slices)
        rows = sorted(set(indices))
        touched = state[:, rows]
        expected[rows] -= formula(np.asarray(slices)[rows], touched, step)
        state[:, rows] = touched
    np.testing.assert_allclose(param, expected, atol=1e-12)


def test_each_array_has_its_own_state_and_a_tied_one_gets_the_sum():
    shared, own, a, b, alone = Adam(0.1), Adam(0.1), START.copy(), START.copy(), START.copy()
    for grad in GRADS:
        shared.step(a, -grad)
        shared.step([b, b, a], [grad, grad**2, None])
        own.step(alone, grad + grad**2)
    np.testing.assert_array_equal(b, alone)


def test_a_pickle_goes_on_where_it_stopped_and_the_rate_can_change():
    optimizer, params = Adam(0.1), {"w": START.copy()}
    optimizer.step(params, {"w": GRADS[0]})
    restored, copy = pickle.loads(pickle.dumps(optimizer)), {"w": params["w"].copy()}
    optimizer.step(params, {"w": GRADS[1]})
    restored.step(copy, {"w": GRADS[1]})
    np.testing.assert_array_equal(copy["w"], params["w"])
    restored.learning_rate = 0
    restored.step(copy, {"w": GRADS[2]})
    np.testing.assert_array_equal(copy["w"], params["w"])


def test_records_and_ragged_parameters_are_trained():
    @dataclasses.dataclass(frozen=True)
    class Params:
        table: np.ndarray
        rows: opreg.RaggedTensor
        sizes: list
        name: str = "model"
        bias: np.ndarray | None = None

    def loss(p):
        return opreg.reduce_sum(opreg.gather(p.table, p.sizes)) + opreg.reduce_sum(p.rows)

    params = Params(np.zeros((3, 1), "float32"), opreg.ragged.constant([[1.0], []]), [2, 2])
    SGD(1).step(params, opreg.grad(loss)(params))
    assert (params.table.tolist(), params.rows.to_list()) == ([[0], [0], [-2]], [[0], []])


@pytest.mark.parametrize(
    ("param", "grad", "message"),
    [
        (1.0, np.array(1.0), r"params\[1\] must be a NumPy array of floats.*got float"),
        (np.int32([1]), np.ones(1), "got an array of int32"),
        (np.broadcast_to(1.0, [2]), np.ones(2), "read-only"),
        (np.ones(2), np.ones(1), r"shape \[2\], but its gradient has \[1\]"),
        (np.ones(2), ["a", "b"], "real numbers"),
        ({"a": np.ones(2)}, {"b": np.ones(2)}, r"entries \['a'\], but its gradient has \['b'\]"),
        (np.ones(2), opreg.IndexedSlices([1.0], [-1], [2]), r"-1 is not in \[0, 2\)"),
        (np.ones(2), opreg.IndexedSlices([1.0], [0], [3]), r"gradient has \[3\]"),
        (opreg.ragged.constant([[1.0], []]), opreg.ragged.constant([[], [1.0]]), "same row lengths"),
    ],
)
def test_a_gradient_that_does_not_fit_changes_nothing(param, grad, message):
    first = np.ones(2)
    with pytest.raises(OpError, match=message):
        Adam().step([first, param], [np.ones(2), grad])
    assert first.tolist() == [1, 1]


def test_bad_settings_and_tracing_are_refused():
    with pytest.raises(ValueError, match=r"beta_1 must be in \[0, 1\)"):
        Adam(beta_1=1)
    with pytest.raises(TypeError, match="learning_rate must be a number"):
        SGD("fast")
    with pytest.raises(ValueError, match="cannot be traced"):
        opreg.function(lambda x: SGD().step(x, x))(START)
