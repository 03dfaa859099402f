"""Lets a function of dense tensors hand a call with ragged arguments to the ragged module, which it cannot import."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from opreg.graph import Composite

F = TypeVar("F", bound=Callable[..., Any])

# The dispatchable functions that work element by element, for which one ragged rule serves.
ELEMENTWISE: list[tuple[Callable[..., Any], int]] = []
_ragged_forms: dict[Callable[..., Any], Callable[..., Any]] = {}


class Ragged(Composite):
    """The base class of `RaggedTensor`."""

    __slots__ = ()


def _has_ragged(values: Any) -> bool:
    for value in values:
        if isinstance(value, Ragged):
            return True
        if type(value) in (list, tuple) and any(isinstance(item, Ragged) for item in value):
            return True
    return False


def dispatchable(dense: F) -> F:
    """Calls with a ragged argument, or a list that holds one, go to the function's `ragged_form` if it has one."""

    @functools.wraps(dense)
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        if _has_ragged(args) or (kwargs and _has_ragged(kwargs.values())):
            return _ragged_forms.get(dispatch, dense)(*args, **kwargs)
        return dense(*args, **kwargs)

    return cast(F, dispatch)


def elementwise(operands: int) -> Callable[[F], F]:
    """`dispatchable`, for a function whose first `operands` parameters broadcast against each other."""

    def mark(dense: F) -> F:
        function = dispatchable(dense)
        ELEMENTWISE.append((function, operands))
        return function

    return mark


def ragged_form(function: Callable[..., Any]) -> Callable[[F], F]:
    """Registers the ragged counterpart of a dispatchable function. It takes the same parameters."""

    def register(ragged: F) -> F:
        _ragged_forms[function] = ragged
        return ragged

    return register
