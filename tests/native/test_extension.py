"""The C functions against plain NumPy."""

import numpy as np
import pytest
from native.native_cases import CASES, Draw, assert_same, leaves

_native = pytest.importorskip("opreg.kernels.native._native", reason="the C extension is not built")


@pytest.mark.parametrize("name", CASES)
def test_matches_numpy(name):
    for seed in range(150):
        arguments, expected = CASES[name](Draw(seed))
        result = getattr(_native, name)(*arguments)
        assert_same(result, expected)
        assert all(array.flags.owndata and array.flags.writeable for array in leaves(result))


@pytest.mark.parametrize("shape, axis", [((9000, 4), 0), ((900, 100), 0), ((3000, 9, 16), 1)])
def test_outputs_large_enough_to_stream(shape, axis):
    params = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    indices = np.random.default_rng(0).integers(shape[axis], size=9_000_000 * shape[axis] // params.nbytes)
    assert_same(_native.gather(params, indices, axis, 0), params.take(indices, axis))


def test_wrong_number_of_arguments():
    with pytest.raises(TypeError, match="expected 4 arguments, got 1"):
        _native.gather(np.ones(3))
