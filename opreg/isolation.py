"""Settings and locks that hold for one call, and that no Ctrl-C or other thread can leave in force after it.

A `with` block cannot promise that, since an interrupt may land inside its `__enter__` or `__exit__`.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from contextvars import Context, ContextVar, copy_context
from functools import partial
from threading import RLock
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")
Settings = Iterable[tuple[ContextVar[Any], Any]]

# NumPy keeps its error state in context variables. Making that state once saves the cost on each call.
_IGNORE_ERRORS = tuple(Context().run(np.errstate(all="ignore")(copy_context)).items())


def _call_with(settings: Settings, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
    context = copy_context()
    for variable, value in settings:
        context.run(variable.set, value)
    return context.run(function, *args, **kwargs)


def with_settings(settings: Settings, function: Callable[P, R]) -> Callable[P, R]:
    """`function`, run in a copy of the caller's context, so that there is nothing to restore."""
    return partial(_call_with, settings, function)


def quietly(function: Callable[P, R]) -> Callable[P, R]:
    """`function` without NumPy's floating-point warnings: inf and NaN are results, as in TensorFlow."""
    return partial(_call_with, _IGNORE_ERRORS, function)


def call_locked(lock: RLock, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """On Python 3.14.0 even `with lock:` keeps the lock if an interrupt lands as it is taken."""
    try:
        lock.acquire()
        return function(*args, **kwargs)
    finally:
        try:  # noqa: SIM105 - `suppress` would take a call, where an interrupt can land.
            lock.release()
        except RuntimeError:  # Interrupted while waiting for the lock.
            pass


def with_warnings(action: str, function: Callable[P, R], category: type[Warning] = Warning) -> Callable[P, R]:
    """`function` under one more warning filter.

    `catch_warnings` restores the whole list, and so can bring back a filter that another thread has dropped.
    """
    entry = (action, None, category, None, 0)

    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        filters: Any = warnings.filters
        try:
            filters.insert(0, entry)
            return function(*args, **kwargs)
        finally:
            try:  # noqa: SIM105 - `suppress` would take a call, where an interrupt can land.
                filters.remove(entry)
            except ValueError:  # The function has reset the filters.
                pass

    return call
