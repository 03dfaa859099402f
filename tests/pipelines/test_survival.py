"""Threads, forks and failures all leave the process usable, and its memory flat."""

import gc
import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opreg
from opreg import errors, limits, raw_ops
from opreg.registry import store

TABLE = np.arange(4000 * 64, dtype="float32").reshape(4000, 64) % 7


def pooled(table, ids):
    return opreg.reduce_sum(opreg.gather(table, ids) * 2 + 1, axis=0)


def expected(ids):
    return (TABLE[ids] * 2 + 1).sum(axis=0)


def build():
    with opreg.Graph() as graph:
        y = pooled(opreg.placeholder("float32", "[vocab,64]", "table"), opreg.placeholder("int64", "[n]", "ids"))
    return lambda table, ids: graph.run(y, {"table": table, "ids": ids})


@pytest.fixture(params=["eager", "graph", "function"])
def call(request):
    return {"eager": lambda: pooled, "graph": build, "function": lambda: opreg.function(pooled)}[request.param]()


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def test_sixteen_threads_share_one_graph(call, frequent_switches):
    start = threading.Barrier(16)

    def work(seed):
        rng = np.random.default_rng(seed)
        start.wait()  # So that all of them race to make the plan.
        for size in [*rng.integers(40, size=30), 5000]:
            ids = rng.integers(len(TABLE), size=size)
            np.testing.assert_array_equal(call(TABLE, ids), expected(ids))
            with pytest.raises(errors.OutOfRangeError, match=f"= {len(TABLE) + seed} "):
                call(TABLE, np.array([0, len(TABLE) + seed]))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))


def test_threads_build_graphs_of_their_own(frequent_switches):
    def work(count):
        with opreg.Graph() as graph:
            x = opreg.placeholder("int32", [])
            for _ in range(count):
                x = -x
        return len(graph.nodes) - 1

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(100, 116))) == list(range(100, 116))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_after_use(call):
    ids = np.arange(20_000) % len(TABLE)
    call(TABLE, ids)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(call(TABLE, ids), expected(ids)), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_while_another_thread_traces():
    parent, is_tracing, may_finish = os.getpid(), threading.Event(), threading.Event()

    @opreg.function
    def doubled(x):
        if os.getpid() == parent:
            is_tracing.set()
            may_finish.wait()
        return x * 2

    ids = np.array([3, 1])
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(doubled(ids), [6, 2]), daemon=True
    )
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(doubled, ids)
        try:
            assert is_tracing.wait(30)
            child.start()
        finally:
            may_finish.set()
    child.join(30)
    assert child.exitcode == 0 and result.result().tolist() == [6, 2]


@pytest.mark.parametrize("failure", [ZeroDivisionError, KeyboardInterrupt, MemoryError])
def test_a_kernel_that_raises(failure):
    def kernel(x):
        if x[0] < 0:
            raise failure("negative")
        return x + 1

    with opreg.registry_scope():
        opreg.register_op("Picky", ["x: int64"], ["y: int64"])
        opreg.kernel("Picky")(kernel)
        for call in (raw_ops.Picky, opreg.function(lambda x: raw_ops.Picky(x * 1))):
            with pytest.raises(failure, match="negative"):
                call(np.array([-1]))
            assert call(np.array([1])).tolist() == [2]


def blocks_gained(action, count):
    """How many more allocations are alive after `count` further calls than after the first `count`."""
    alive = []
    for start in (0, count):
        for number in range(start, start + count):
            action(number)
        gc.collect()
        alive.append(sys.getallocatedblocks())
    return alive[1] - alive[0]


@pytest.mark.parametrize("calls", [10_000, pytest.param(1_000_000, marks=pytest.mark.heavy)])
def test_memory_is_flat(call, calls):
    ids = np.array([3, 1])
    assert blocks_gained(lambda _: call(TABLE, ids), calls // 2) < 200


def test_memory_is_flat_when_every_call_has_new_sizes(call):
    # Each round fills and empties every cache as often. The sizes lie above the ints that Python never allocates.
    assert blocks_gained(lambda n: call(TABLE[:1, :], np.zeros(n + 1100, "int64")), limits.MAX_CACHE_ENTRIES) < 500


def test_dropped_graphs_and_functions_are_freed():
    ids = np.array([3, 1])
    assert blocks_gained(lambda _: (build()(TABLE, ids), opreg.function(pooled)(TABLE, ids)), 100) < 200


def test_caches_stay_within_their_limits():
    scaled = opreg.function(lambda x, factor: x * factor)
    for factor in range(2 * limits.MAX_PLANS + 1):
        assert scaled(np.ones(1, "int32"), factor) == factor
    for axis_size in range(5000):
        raw_ops.EnsureShape(np.empty(axis_size, "int8"), shape=[axis_size])
    caches = [reference() for reference in store._caches.copy()]
    assert all(len(cache) <= cache.limit for cache in caches if cache)
