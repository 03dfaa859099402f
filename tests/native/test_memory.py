import pickle
import sys
import tracemalloc

import numpy as np
import pytest
from native.native_cases import CASES, Draw, leaves, spoil

import opreg

_native = pytest.importorskip("opreg.kernels.native._native", reason="the C extension is not built")

MIB = 1 << 20


def result_of(mebibytes):
    return _native.gather(np.ones((1, MIB), "uint8"), np.zeros(mebibytes, "int64"), 0, 0)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_only_freed_buffers_are_reused():
    first, second = result_of(4), result_of(4)
    address = first.ctypes.data
    assert address % (2 * MIB) == 0
    view = first[1:]
    del first
    third = result_of(4)
    assert len({address, second.ctypes.data, third.ctypes.data}) == 3
    del view
    assert result_of(4).ctypes.data == address


@pytest.mark.parametrize("limit, kept", [(0, 0), (3, 0), (4, 4), (11, 8), (99, 12)])
def test_the_cap(limit, kept):
    opreg.set_buffer_cache_limit(0)
    opreg.set_buffer_cache_limit(limit * MIB)
    [result_of(4) for _ in range(3)]
    assert _native.cached_bytes() == kept * MIB
    opreg.set_buffer_cache_limit(0)
    assert _native.cached_bytes() == 0


def test_a_large_result_is_an_ordinary_array():
    assert peak_bytes(lambda: result_of(4)) >= 5 * MIB
    result = result_of(2)
    assert type(result) is np.ndarray and result.base is None
    result += 1
    result.resize(3 * MIB, refcheck=False)
    assert pickle.loads(pickle.dumps(result)).sum() == 4 * MIB
    assert np._core.multiarray.get_handler_name() == "default_allocator"


@pytest.mark.parametrize("name", sorted(set(CASES) - {"ragged_range", "splits_to_ids", "ids_to_splits"}))
def test_no_references_leak(name):
    for seed in range(20):
        draw = Draw(seed)
        first, second, *rest = CASES[name](draw)[0]
        arguments = [first, spoil(draw, second) if seed % 2 else second, *rest]
        arrays = [x for x in leaves(arguments) if isinstance(x, np.ndarray)]
        before = list(map(sys.getrefcount, arrays))
        results = leaves(getattr(_native, name)(*arguments))
        assert list(map(sys.getrefcount, arrays)) == before
        assert results == [None] if results[0] is None else {*map(sys.getrefcount, results)} == {2}


def test_a_few_rows_of_a_strided_corpus_cost_what_they_hold():
    corpus = np.broadcast_to(np.arange(6, dtype="float32")[::2], (2**33, 3))
    picks, splits = np.array([2**33 - 1, 5]), np.array([0, 2**33 - 2, 2**33])
    calls = {
        lambda: opreg.gather(corpus, picks): [[0, 2, 4]] * 2,
        lambda: opreg.gather_nd(corpus, picks[:, None]): [[0, 2, 4]] * 2,
        lambda: _native.ragged_gather([splits], corpus, np.array([1]))[1]: [[0, 2, 4]] * 2,
    }
    for call, expected in calls.items():
        assert call().tolist() == expected
        assert peak_bytes(call) < MIB


def test_offsets_past_2_to_the_31():
    data = np.zeros(2**31 + 64, "uint8")  # Untouched pages take no memory.
    data[-2:] = 7, 9
    assert _native.gather(data, np.array([2**31 + 63, 0]), 0, 0).tolist() == [9, 0]
    assert _native.gather(data.reshape(-1, 2), np.array([2**30 + 31], "int32"), 0, 0).tolist() == [[7, 9]]
    assert _native.ragged_gather([np.array([0, 2**31 + 62, 2**31 + 64])], data, np.array([1]))[1].tolist() == [7, 9]


@pytest.mark.heavy
def test_a_result_of_more_than_2_to_the_31_elements():
    result = _native.gather(np.arange(2**16).astype("uint8").reshape(2, -1) | 1, np.ones(2**16 + 1, "int32"), 0, 0)
    assert result.size > 2**31
    assert result[-1, -1] == 255 and result[:, 2].min() == 3
