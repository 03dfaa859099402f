"""Gradients through ragged operations, against finite differences."""

import numpy as np
import pytest

import opreg
from opreg import RaggedTensor
from opreg.ragged import constant

SPLITS = [[0, 2, 2, 5], [0, 2, 3, 3, 4, 6]]
VALUES = np.sin(np.arange(1.0, 13.0)).reshape(6, 2)
PICKS = constant([[1, 1, 0], [], [2]])

FUNCTIONS = {
    "gather": lambda x: opreg.gather(x, [[2, 0], [2, 1]]),
    "batch_gather": lambda x: opreg.batch_gather(x, PICKS),
    "gather_nd": lambda x: opreg.gather_nd(x, [[2, 2, 1], [0, 0, 0], [2, 2, 1]]),
    "slices": lambda x: x[::-1, None, 1:, ::-1, 0],
    "row": lambda x: x[-1],
    "stretch": lambda x: x[:, None] * x[:, :, None, :1].to_tensor()[:, :1, :1],
    "centre": lambda x: x - opreg.reduce_max(x, 2, keepdims=True),
    "concat": lambda x: opreg.concat([x, x[:, :1]], 1),
    "stack": lambda x: opreg.stack([x, x * x], 2),
    "tile": lambda x: opreg.tile(x, [2, 1, 2, 2]),
    "mask": lambda x: opreg.ragged.boolean_mask(x, x[..., 0] > 0),
    "where": lambda x: opreg.where(x > 0, x, x * x),
    "pad": lambda x: x.to_tensor(x.flat_values[0], shape=[4, 2, None, 2]),
    "unpad": lambda x: RaggedTensor.from_tensor(x.to_tensor(), [1, 0, 2]),
    "sum": lambda x: opreg.reduce_sum(x, 0),
    "mean": lambda x: opreg.reduce_mean(x, 1),
    "prod": lambda x: opreg.reduce_prod(x, [1, 2]),
    "min": lambda x: opreg.reduce_min(x, [0, 2, 3]),
    "logsumexp": lambda x: opreg.math.reduce_logsumexp(x[::2], [1, 2]),
    "softmax": lambda x: opreg.nn.softmax(x, 2),
    "log_softmax": lambda x: opreg.nn.log_softmax(x, 1),
    "cumsum": lambda x: opreg.cumsum(x, 1, exclusive=True),
    "cumprod": lambda x: opreg.math.cumprod(x, 2),
    "sort": lambda x: opreg.sort(x, 2),
    "segments": lambda x: opreg.math.unsorted_segment_sum(x, [1, -1, 1], 2),
    "matmul": lambda x: opreg.matmul(x, x, transpose_b=True),
    "bag": lambda x: opreg.nn.embedding_lookup_sparse(x.flat_values, PICKS),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_first_and_second_derivatives(name):
    direction = np.cos(VALUES * 7)
    with opreg.Graph() as graph:
        flat = opreg.placeholder("float64", "[n,d]")
        y = FUNCTIONS[name](RaggedTensor.from_nested_row_splits(flat, SPLITS))
        y = opreg.reshape(getattr(y, "flat_values", y), [-1])
        derivatives = [opreg.reduce_sum(opreg.sin(y + opreg.cast(opreg.range(opreg.size(y)), "float64")))]
        for _ in range(2):
            (grad,) = opreg.gradients(derivatives[-1], [flat])
            derivatives.append(opreg.reduce_sum(opreg.convert_to_tensor(grad) * direction))
    before, at, after = (np.array(graph.run(derivatives, {flat: VALUES + h * direction})) for h in (-1e-6, 0, 1e-6))
    assert np.all(np.abs(at) > 1e-4)
    np.testing.assert_allclose(at[1:], (after - before)[:2] / 2e-6, rtol=1e-5)


def test_repeats_add_up_with_ragged_indices():
    with opreg.Graph() as graph:
        x = opreg.placeholder("float32", [3, 2])
        y = opreg.gather(x, constant([[2, 0], [], [2]]))
        grad = opreg.convert_to_tensor(opreg.gradients(y.flat_values, [x], [[[1, 2], [3, 4], [5, 6]]])[0])
    assert graph.run(grad, {x: np.zeros((3, 2), "f")}).tolist() == [[3, 4], [0, 0], [6, 8]]


def test_the_gradient_of_a_ragged_tensor_is_ragged():
    x = constant([[1.0, 2.0], [], [3.0]])
    first = opreg.grad(lambda x: opreg.reduce_sum(opreg.gather(x, [0, 0, 2]) ** 3))
    assert first(x).to_list() == [[6, 24], [], [27]]
    assert opreg.grad(lambda x: opreg.reduce_sum(first(x)))(x).to_list() == [[12, 24], [], [18]]


def test_an_empty_row_that_is_masked_out_leaves_gradients_finite():
    x = constant([[1.0, 3.0], []])
    for reduce in (opreg.reduce_mean, opreg.reduce_max, opreg.math.reduce_logsumexp, opreg.math.reduce_std):
        grad = opreg.grad(lambda x, reduce=reduce: reduce(x, 1)[0])(x)
        assert np.isfinite(grad.flat_values).all() and grad.flat_values.any()
