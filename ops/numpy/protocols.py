"""Where NumPy's protocols and a tensor's methods arrive: finds the function, checks its keywords, and calls it."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError, locate
from opreg.graph import Dense, TensorLike
from opreg.graph.conversion import graph_for
from opreg.graph.node import user_location
from opreg.graph.operators import Key
from opreg.graph.scopes import within
from opreg.ops.numpy import elementwise, fourier, generating, joining, linalg, reductions, sorting  # noqa: F401
from opreg.ops.numpy.indexing import index_with_arrays
from opreg.ops.numpy.operands import rank, tensor
from opreg.ops.numpy.shaping import expand_dims
from opreg.ops.numpy.table import FUNCTIONS, unsupported, unsupported_function

# The functions that a ufunc's methods stand for.
_METHODS = {
    "add.reduce": "sum",
    "multiply.reduce": "prod",
    "maximum.reduce": "max",
    "minimum.reduce": "min",
    "logical_and.reduce": "all",
    "logical_or.reduce": "any",
    "add.accumulate": "cumsum",
    "multiply.accumulate": "cumprod",
}
# Keywords that a function need not take, where they have a value that asks for nothing.
_IDLE: dict[str, tuple[object, ...]] = {
    "out": (None,),
    "dtype": (None,),
    "device": (None, "cpu"),
    "where": (True,),
    "order": (None, "C", "K"),
    "subok": (True, False),
    "casting": ("same_kind",),
    "copy": (None, True),
    "axis": (None,),
}
_INSTEAD = {"out": "tensors never change, so use the result, as in `a = a + x`", "where": "use np.where"}
_API_VERSIONS = (None, "2021.12", "2022.12", "2023.12", "2024.12")

_signature = functools.cache(inspect.signature)


def _in_numpy(name: str) -> object:
    """None for a function that this release of NumPy lacks."""
    found: object = np
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


_NAMES = {function: name for name in FUNCTIONS if (function := _in_numpy(name)) is not None}


def _apply(function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> object:
    signature, taken = _signature(function), {}
    for keyword, value in kwargs.items():
        if keyword in signature.parameters:
            taken[keyword] = value
        elif not any(type(value) is type(idle) and value == idle for idle in _IDLE.get(keyword, ())):
            known = ", ".join(name for name in signature.parameters if name != "out")
            raise unsupported(f"{keyword}=", _INSTEAD.get(keyword, f"the parameters that trace are {known}"))
    try:
        bound = signature.bind(*args, **taken)
    except TypeError as error:
        raise DTypeError(f"{error}; on a traced tensor, pass the rarer arguments by name") from None
    if bound.arguments.get("out") is not None:
        raise unsupported("out=", _INSTEAD["out"])
    return function(*args, **taken)


def _traced(label: str, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
    try:
        return within(graph_for([*args, *kwargs.values()]), _apply)(function, args, kwargs)
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise locate(error, label, None, "", user_location()) from error.__cause__


def call(name: str, /, *args: object, **kwargs: object) -> Any:
    """`np.<name>(*args, **kwargs)`."""
    if name not in FUNCTIONS:
        error = unsupported_function(name)
        error.location = user_location()
        raise error
    return _traced(f"np.{name}", FUNCTIONS[name], args, kwargs)


def call_function(function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> object:
    module = function.__module__.removeprefix("numpy").removeprefix(".")
    return call(_NAMES.get(function) or f"{module}.{function.__name__}".removeprefix("."), *args, **kwargs)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[TensorLike], kwargs: Mapping[str, object]) -> object:
    name = ufunc.__name__
    if method == "__call__":
        return call(name, *inputs, **kwargs)
    if method == "outer":
        return call(name, *within(graph_for(list(inputs)), _spread)(*inputs), **kwargs)
    return call(_METHODS.get(f"{name}.{method}", f"{name}.{method}"), *inputs, **{"axis": 0, **kwargs})


def _spread(a: TensorLike, b: TensorLike) -> tuple[Dense, Dense]:
    """The operands of an outer product, with axes that broadcast."""
    x, y = tensor(a), tensor(b)
    return expand_dims(x, range(-rank(y), 0)), expand_dims(y, range(rank(x)))


def call_index(x: TensorLike, key: Key) -> object:
    return _traced("indexing", index_with_arrays, (x, key), {})


class _Namespace(ModuleType):
    """NumPy, but for the functions that trace even where no argument is a tensor."""

    def __init__(self, original: ModuleType) -> None:
        super().__init__("opreg.ops.numpy" + original.__name__.removeprefix("numpy"))
        self._original = original

    def __getattr__(self, name: str) -> object:
        found = getattr(self._original, name)
        if not callable(found) or isinstance(found, np.ufunc) or found not in _NAMES:
            return found

        @functools.wraps(found)
        def function(*args: object, **kwargs: object) -> object:
            is_eager = graph_for([*args, *kwargs.values()]) is None
            return found(*args, **kwargs) if is_eager else call(_NAMES[found], *args, **kwargs)

        return function

    def __dir__(self) -> list[str]:
        return dir(self._original)


_NAMESPACE = _Namespace(np)


def namespace(api_version: str | None) -> ModuleType:
    if api_version not in _API_VERSIONS:
        raise InvalidArgumentError(f"the array API's version {api_version!r} is not one of {_API_VERSIONS[1:]}")
    if "einops.array_api" in sys.modules:
        # It asks for this before each call, and caches by shape. Another trace's dims cannot be compared with ours.
        sys.modules["einops.einops"]._reconstruct_from_shape.cache_clear()
    return _NAMESPACE
