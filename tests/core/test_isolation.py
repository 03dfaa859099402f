"""What opreg sets for its own calls stays out of its caller's state."""

import signal
import threading
import warnings
import weakref

import numpy as np
import pytest

import opreg
from opreg.isolation import call_locked, quietly, with_warnings
from opreg.shapes import atoms


def test_a_quiet_call_ignores_floating_point_errors_for_itself_alone():
    with np.errstate(all="raise"):
        assert quietly(np.divide)(1.0, 0.0) == np.inf
        with pytest.raises(FloatingPointError):
            np.divide(1.0, 0.0)


@pytest.mark.filterwarnings("error")
def test_overlapping_threads_leave_no_warning_filter_behind():
    before = list(warnings.filters)
    has_entered, may_leave = threading.Event(), threading.Event()
    other = threading.Thread(target=with_warnings("ignore", lambda: (has_entered.set(), may_leave.wait())))

    def first():
        other.start()
        has_entered.wait()
        warnings.warn("ignored", stacklevel=1)

    try:
        with_warnings("ignore", first)()
    finally:
        may_leave.set()
        other.join()
    assert warnings.filters == before


@pytest.mark.filterwarnings("default")
def test_a_call_may_reset_the_warning_filters():
    with_warnings("ignore", warnings.resetwarnings)()
    assert warnings.filters == []


def test_a_name_scope_decorates_a_function():
    @opreg.name_scope("layer")
    def negate(x):
        return -x

    with opreg.Graph():
        x = opreg.placeholder("int32", [])
        assert [negate(x).op.name, (-x).op.name] == ["layer/Neg", "Neg"]
    assert negate(1) == -1


def test_unused_symbols_are_forgotten_and_used_ones_stay_unique():
    kept, dropped = atoms.make_symbol("kept"), weakref.ref(atoms.make_symbol("dropped"))
    bound = max(atoms._sweep_at, len(atoms._interned)) * 2 + 100
    for number in range(2 * bound):
        atoms.make_symbol(f"passing{number}")
    assert len(atoms._interned) <= bound
    assert dropped() is None and atoms.make_symbol("kept") is kept


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_ctrl_c_while_waiting_leaves_the_lock_with_its_holder():
    lock, is_held, may_leave = threading.RLock(), threading.Event(), threading.Event()
    holder = threading.Thread(target=call_locked, args=(lock, lambda: (is_held.set(), may_leave.wait(30))))
    holder.start()
    is_held.wait()
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            call_locked(lock, pytest.fail, "ran without the lock")
        assert not lock.acquire(blocking=False)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        may_leave.set()
        holder.join()
    assert lock.acquire(blocking=False)
