"""Ctrl-C, wherever in a call it lands, reaches the caller and leaves threads, locks and graphs as they were."""

import contextvars
import gc
import inspect
import itertools
import signal
import sys
import threading
import warnings

import numpy as np
import pytest

import opreg

TABLE = np.arange(12, dtype="float32").reshape(4, 3)
IDS = np.array([3, 1, 3])
POOLED = (TABLE[IDS] * 2 + 1).sum(axis=0).tolist()
ROWS = [[1.5], [], [2.5, 3.5]]


def pooled(table, ids):
    return opreg.reduce_sum(opreg.gather(table, ids) * 2 + 1, axis=0)


def inputs():
    with opreg.Graph():
        return opreg.placeholder("float32", "[vocab,3]", "table"), opreg.placeholder("int64", "[n]", "ids")


def run(fetch):
    graph = fetch.graph
    assert all(graph.node(node.name) is node for node in graph.nodes)
    assert (graph.scope, graph.control_inputs) == ("", ())
    return graph.run(fetch, {"table": TABLE, "ids": IDS}).tolist()


# Each scenario gives a new action, so that interrupts also land in tracing and planning, and a check of its result.
def eager_call():
    return lambda: pooled(TABLE, IDS), lambda result: result.tolist() == POOLED


def graph_run():
    y = pooled(*inputs())
    return lambda: y.graph.run(y, {"table": TABLE, "ids": IDS}), lambda result: result.tolist() == POOLED


def function_call():
    function = opreg.function(lambda x: x * 2)
    return lambda: function(IDS), lambda result: result.tolist() == [6, 2, 6]


def new_nodes():
    _, ids = inputs()
    return lambda: opreg.group(ids) and ids + ids.shape[0], lambda result: run(result) == [6, 4, 6]


def gradient():
    table, _ = inputs()
    y = -table
    return lambda: opreg.gradients(y, table)[0], lambda result: run(result) == [[-1] * 3] * 4


def ragged_round_trip():
    return lambda: opreg.ragged.constant(ROWS).to_list(), lambda result: result == ROWS


def shape_text():
    return lambda: str(opreg.TensorSpec("[a,b//2]", "int8").shape), lambda result: result == "[a,b//2]"


def ambient_state():
    return opreg.executing_eagerly(), dict(contextvars.copy_context()), list(warnings.filters)


def in_another_thread(action):
    """The locks are reentrant, so only another thread notices one that is still held."""
    results = []
    thread = threading.Thread(target=lambda: results.append(action()), daemon=True)
    thread.start()
    thread.join(30)
    assert results, "the call failed or hangs in another thread"
    return results[0]


def interrupt(action, moment):
    """Raises Ctrl-C at the `moment`th start of a function or return from C, which is where Python delivers signals.

    Gives the place, or None if the action ends before that.
    """
    moments, place = itertools.count(), None

    def profiler(frame, event, _):
        nonlocal place
        # A generator that is being closed reports a call, but takes no signal.
        is_start = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if (is_start or event == "c_return") and next(moments) == moment:
            place = f"{frame.f_code.co_filename}:{frame.f_lineno}"
            raise KeyboardInterrupt

    try:
        sys.setprofile(profiler)
        action()
    except KeyboardInterrupt:
        return place
    finally:
        sys.setprofile(None)
    assert place is None, f"the interrupt at {place} was swallowed"
    return None


@pytest.fixture(autouse=True)
def no_foreign_finalisers():
    """Python drops an interrupt that lands in a finaliser, and other tests leave garbage that has some."""
    gc.disable()
    yield
    gc.enable()


SCENARIOS = [eager_call, graph_run, function_call, new_nodes, gradient, ragged_round_trip, shape_text]
LONG = [graph_run, function_call, new_nodes]  # A sweep takes quadratic time, so `make test` only samples these.


@pytest.mark.parametrize(
    ("scenario", "step"),
    [
        *((scenario, 13 if scenario in LONG else 1) for scenario in SCENARIOS),
        *(pytest.param(scenario, 1, marks=pytest.mark.heavy) for scenario in LONG),
    ],
)
def test_ctrl_c_at_every_moment(scenario, step):
    def sweep():
        scenario()[0]()  # Imports and fills the caches, so that every round takes the same steps.
        for moment in itertools.count(0, step):
            action, is_right = scenario()
            before = ambient_state()
            if (place := interrupt(action, moment)) is None:
                return moment
            assert ambient_state() == before, f"after an interrupt at {place}"
            assert is_right(in_another_thread(action)) and is_right(action()), f"after an interrupt at {place}"
            gc.collect(0)

    assert contextvars.copy_context().run(sweep) > 20  # In a copy, so that a leak fails this test alone.


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@pytest.mark.parametrize("scenario", [eager_call, graph_run, function_call])
def test_a_real_signal(scenario):
    def sweep():
        scenario()[0]()
        for delay in np.random.default_rng(0).uniform(1e-5, 3e-3, 40):
            action, is_right = scenario()
            before = ambient_state()
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay)
                for _ in range(1_000_000):
                    action()
            assert ambient_state() == before and is_right(in_another_thread(action))

    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        contextvars.copy_context().run(sweep)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
