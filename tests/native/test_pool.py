import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from native.native_cases import CASES, Draw, assert_same

import opreg

_native = pytest.importorskip("opreg.kernels.native._native", reason="the C extension is not built")

TABLE = np.arange(64_000, dtype="float32").reshape(1000, 64)
PICKS = np.random.default_rng(0).integers(1000, size=8000)
PICKED = TABLE[PICKS]


def gathers_rightly(_=None):
    return np.array_equal(_native.gather(TABLE, PICKS, 0, 0), PICKED)


@pytest.mark.parametrize("name", CASES)
def test_large_jobs_at_several_thread_counts(name):
    for seed in range(10):
        arguments, expected = CASES[name](Draw(seed, large=True))
        for threads in (1, 2, 5):
            opreg.set_num_threads(threads)
            assert_same(getattr(_native, name)(*arguments), expected)


@pytest.mark.parametrize("width", [1, 3, 64, 75])
def test_sums_have_the_same_bits_at_any_thread_count_and_instruction_set(width):
    rng = np.random.default_rng(width)
    data = rng.standard_normal((400_000 // width, width), "float32")
    ids, splits = rng.integers(50, size=len(data)), np.linspace(0, len(data), 40).astype("int64")
    results = set()
    for threads, avx2 in [(1, False), (2, True), (3, False), (8, True)]:
        opreg.set_num_threads(threads)
        _native.allow_avx2(avx2)
        sums = [_native.scatter_reduce(data, ids, 50, "sum"), _native.reduce_rows(data, ids, splits, "sum", False)]
        assert_same(_native.reduce_rows(data[ids], None, splits, "sum", False), sums[1])
        results.add(np.concatenate(sums).tobytes())
    assert len(results) == 1


def test_concurrent_callers():
    opreg.set_num_threads(4)
    with ThreadPoolExecutor(16) as callers:
        assert all(callers.map(gathers_rightly, range(200)))


def in_child(check):
    """Whether `check()` holds in a forked process, which is killed if it hangs."""
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_during_a_job_gets_a_pool_of_its_own():
    opreg.set_num_threads(3)
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            _native.gather(TABLE, PICKS, 0, 0)

    def starts_workers_only_for_a_large_job():
        _native.gather(TABLE, PICKS[:100], 0, 0)
        alone = len(os.listdir("/proc/self/task")) == 1
        return alone and gathers_rightly() and len(os.listdir("/proc/self/task")) == 3

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        assert all(in_child(starts_workers_only_for_a_large_job) for _ in range(5))
    finally:
        stop.set()
        busy.join()
