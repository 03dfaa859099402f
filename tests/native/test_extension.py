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


def test_wrong_number_of_arguments():
    with pytest.raises(TypeError, match="expected 4 arguments, got 1"):
        _native.gather(np.ones(3))
