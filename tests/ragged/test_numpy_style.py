"""What people write on dense tensors out of habit, on ragged ones."""

import numpy as np
import pytest

import opreg
from opreg import errors

ROWS = opreg.ragged.constant([[[1.0, -2.0], [3.0, 5.0]], [], [[0.5, 4.0]]], ragged_rank=1)
VECTOR = np.float32([2, -1])
CALLS = {
    "scalar": lambda x, v: x / np.float32(3) + np.float32(2) * x,
    "mask": lambda x, v: x * (x > 1),
    "vector": lambda x, v: x @ v,
    "array first": lambda x, v: VECTOR - x,
    "unary ufunc": lambda x, v: np.tanh(x),
    "binary ufunc": lambda x, v: np.maximum(v, x) + np.hypot(x, x) + np.minimum(x, 0),
    "layer norm": lambda x, v: opreg.nn.layer_normalization(x, v, v),
    "rms norm": lambda x, v: opreg.nn.rms_normalization(x, scale=v),
}


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_it_is_the_call_on_the_flat_values(name, traced):
    found = (opreg.function(CALLS[name]) if traced else CALLS[name])(ROWS, VECTOR)
    assert found.row_splits.tolist() == [0, 2, 2, 3]
    np.testing.assert_allclose(found.flat_values, CALLS[name](ROWS.flat_values, VECTOR), rtol=1e-5, strict=True)


def test_a_numpy_scalar_does_not_widen():
    assert (ROWS / np.sqrt(4)).dtype == (np.sqrt(4) * ROWS).dtype == np.float32


def test_the_rest_is_refused_with_advice():
    with pytest.raises(errors.DTypeError, match=r"opreg\.reduce_sum"):
        np.sum(ROWS)
    with pytest.raises(errors.ShapeError, match="after the last ragged one"):
        opreg.nn.layer_normalization(ROWS, axis=1)
