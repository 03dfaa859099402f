"""The loops for embedding bags, which differ by row size, dtype, index type and instruction set."""

import numpy as np
import pytest
from native.native_cases import assert_same

_native = pytest.importorskip("opreg.kernels.native._native", reason="the C extension is not built")


@pytest.fixture(autouse=True, params=[False, True], ids=["baseline", "avx2"])
def instruction_set(request):
    _native.allow_avx2(request.param)
    yield
    _native.allow_avx2(True)


def in_order(table, ids, splits, reduction):
    lengths, out = np.diff(splits), np.zeros((len(splits) - 1, table.shape[1]), table.dtype)
    for k in range(lengths.max()):
        out[lengths > k] += table[ids[splits[:-1][lengths > k] + k]]
    with np.errstate(invalid="ignore"):
        return out / lengths[:, None].astype(table.dtype) if reduction == "mean" else out


@pytest.mark.parametrize("reduction", ["sum", "mean"])
@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_width_adds_its_rows_in_order(dtype, index_dtype, reduction):
    rng = np.random.default_rng(0)
    for width in range(2, 132):
        table = rng.standard_normal((20, 140), dtype)[:: rng.choice([1, -1]), width % 8 :][:, :width]
        splits = np.r_[0, np.cumsum(rng.choice([0, 1, 5, 23, 24, 25, 60], size=4))]
        ids = rng.integers(20, size=splits[-1], dtype=index_dtype)
        assert_same(_native.reduce_rows(table, ids, splits, reduction, False), in_order(table, ids, splits, reduction))


@pytest.mark.parametrize("bad", [-1, 20, 2**62])
def test_a_bad_index_is_found_at_any_position(bad):
    table, splits = np.ones((20, 64), "float32"), np.array([0, 10, 10, 70])
    for position in range(70):
        ids = np.where(np.arange(70) == position, bad, 19)
        assert _native.reduce_rows(table, ids, splits, "sum", False) is None


@pytest.mark.parametrize("width", [16, 64])
def test_a_bag_large_enough_to_stream_its_output(width):
    rng, rows = np.random.default_rng(0), 5_000_000 // width
    table, ids = rng.standard_normal((rows, width), "float32"), rng.integers(rows, size=rows)
    splits = np.r_[0, np.sort(rng.integers(rows, size=rows // 8)), rows]
    assert_same(_native.reduce_rows(table, ids, splits, "mean", False), in_order(table, ids, splits, "mean"))
