"""Lets a function of dense tensors hand a call with ragged or sparse arguments to a module that it cannot import."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from opreg.graph import Composite

F = TypeVar("F", bound=Callable[..., Any])

# The dispatchable functions that work element by element, for which one ragged rule serves.
ELEMENTWISE: list[tuple[Callable[..., Any], int]] = []
_ragged_forms: dict[Callable[..., object], Callable[..., object]] = {}
_sparse_forms: dict[Callable[..., object], Callable[..., object]] = {}


class Ragged(Composite):
    """The base class of `RaggedTensor`."""

    __slots__ = ()


def _has(kind: type, values: Iterable[object]) -> bool:
    for value in values:
        if isinstance(value, kind):
            return True
        if (type(value) is list or type(value) is tuple) and any(isinstance(item, kind) for item in value):
            return True
    return False


def dispatchable(dense: Callable[..., object]) -> Callable[..., Any]:
    """Calls with a ragged argument, or a list that holds one, go to the function's `ragged_form` if it has one.

    The annotations of `dense` then tell of dense calls alone, so the function needs overloads that tell of both.
    """

    @functools.wraps(dense)
    def dispatch(*args: object, **kwargs: object) -> object:
        if _has(Composite, args) or (kwargs and _has(Composite, kwargs.values())):
            forms = _ragged_forms if _has(Ragged, (*args, *kwargs.values())) else _sparse_forms
            return forms.get(dispatch, dense)(*args, **kwargs)
        return dense(*args, **kwargs)

    return dispatch


def elementwise(operands: int) -> Callable[[Callable[..., object]], Callable[..., Any]]:
    """`dispatchable`, for a function whose first `operands` parameters broadcast against each other."""

    def mark(dense: Callable[..., object]) -> Callable[..., Any]:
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


def sparse_form(function: Callable[..., Any]) -> Callable[[F], F]:
    """Likewise for the calls that have `IndexedSlices` among their arguments, and nothing ragged."""

    def register(sparse: F) -> F:
        _sparse_forms[function] = sparse
        return sparse

    return register
