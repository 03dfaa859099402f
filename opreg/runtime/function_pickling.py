"""Pickles a `Function` as its Python function where that is possible, and as its traces where it is not."""

from __future__ import annotations

import importlib
import pickle
import sys
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import reduce
from types import FunctionType
from typing import NoReturn

from opreg.errors import NotFoundError
from opreg.runtime.function import Function
from opreg.runtime.tracing import Trace


def _named(function: object) -> object:
    """What the function's name stands for in its module."""
    module = sys.modules.get(getattr(function, "__module__", ""))
    return reduce(
        lambda owner, name: getattr(owner, name, None), getattr(function, "__qualname__", "").split("."), module
    )


def reduce_function(function: Function) -> tuple[object, ...]:
    source, signature = function.python_function, function.input_signature
    if isinstance(source, FunctionType) and _named(source) is function:
        # The decorator took the name, so the Python function is given one through its wrapper.
        copy = FunctionType(
            source.__code__, source.__globals__, source.__name__, source.__defaults__, source.__closure__
        )
        copy.__kwdefaults__, copy.__qualname__ = source.__kwdefaults__, f"{source.__qualname__}.python_function"
        copy.__dict__.update(source.__dict__)
        function.python_function = source = copy
    if source is _untraceable:
        return _from_traces, (dict(function._traces), signature)
    if not isinstance(source, FunctionType) or _named(source) is source:
        return Function, (source, signature)
    # A lambda or a closure: pickle itself cannot carry code.
    with suppress(ImportError, TypeError, pickle.PicklingError):
        return _from_code, (importlib.import_module("cloudpickle").dumps(source), signature)
    if signature:
        function.get_graph()
    if not function._traces:
        raise pickle.PicklingError(f"{function!r} has no importable name; call it once first, or install cloudpickle")
    return _from_traces, (dict(function._traces), signature)


def _from_code(code: bytes, signature: Sequence[object] | None) -> Function:
    return Function(pickle.loads(code), signature)


def _untraceable(*_: object, **__: object) -> NoReturn:
    raise NotFoundError("this function was pickled without its code, and has no trace for these dtypes and ranks")


def _from_traces(traces: dict[Hashable, list[Trace]], signature: Sequence[object] | None) -> Function:
    function = Function(_untraceable, signature)
    function._traces = traces
    return function
