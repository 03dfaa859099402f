"""`@opreg.shaped`: a shape signature on a Python function, which each call is held to."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from opreg.custom.shaped_tracing import enforce_unused, with_checks
from opreg.errors import DTypeError, FormatError, OpError, ShapeError, locate
from opreg.graph.conversion import convert_to_tensor, graph_for, symbolic_parts
from opreg.graph.node import user_location
from opreg.graph.scopes import within
from opreg.registry.store import Cache
from opreg.shapes.contract import CallMatch
from opreg.shapes.dim import Dim, DimLike
from opreg.shapes.forcing import untraced
from opreg.shapes.requirements import Requirement
from opreg.shapes.shape import Shape
from opreg.shapes.signature import Pattern, Signature

P = ParamSpec("P")
R = TypeVar("R")

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_ATTRIBUTE = "_opreg_contract"


def _shape_of(value: Any, name: str) -> Shape:
    if hasattr(value, "shape"):
        return Shape(value.shape)
    if next(symbolic_parts(value), None) is not None:
        return Shape([] if isinstance(value, Dim) else convert_to_tensor(value).shape)
    if not isinstance(value, int | float | complex | str | bytes | list | tuple | range):
        raise DTypeError(f"{name} must be an array, got {type(value).__name__}; write ? for what has no shape")
    return Shape(np.shape(value))


def _shapes_of(values: Mapping[str, object], patterns: Sequence[Pattern]) -> dict[str, Shape | None]:
    pairs = zip(values.items(), patterns, strict=True)
    return {name: None if x is None or pattern is None else _shape_of(x, name) for (name, x), pattern in pairs}


class Contract:
    """A signature whose inputs stand for the first parameters of a function, after `self` or `cls`."""

    def __init__(self, text: str, function: Callable[..., Any]) -> None:
        self.signature, self.function, self.parameters = Signature(text), function, inspect.signature(function)
        self.name: str = getattr(function, "__qualname__", "the function")
        positional = [p.name for p in self.parameters.parameters.values() if p.kind in _POSITIONAL]
        self.takes_self = positional[:1] in (["self"], ["cls"])
        count = len(self.signature.inputs)
        self.arrays = positional[self.takes_self :][:count]
        if len(self.arrays) < count:
            takes = ", ".join(self.arrays) or "none"
            raise FormatError(
                f"{text!r} has {count} input shapes, but the positional parameters of {self.name} are {takes}"
            )
        shaped = {name for name, pattern in zip(self.arrays, self.signature.inputs, strict=True) if pattern is not None}
        self.numbers = [name for name in self.parameters.parameters if name in self.signature.names - shaped]
        self.signature.check_sources(set(self.numbers), set())
        self._accepted: Cache[bool] = Cache()

    @untraced
    def match(self, values: Mapping[str, Any]) -> CallMatch:
        """`values` has each parameter's."""
        numbers: dict[str, DimLike] = {
            name: value if isinstance(value, Dim) else int(value)
            for name in self.numbers
            if isinstance(value := values[name], int | np.integer | Dim)
        }
        arrays = {name: values[name] for name in self.arrays}
        return CallMatch(self.signature, _shapes_of(arrays, self.signature.inputs), numbers)

    def named_results(self, result: object) -> dict[str, Any]:
        patterns = self.signature.outputs
        if not patterns:
            return {}
        several = result if isinstance(result, tuple) or (isinstance(result, list) and len(patterns) > 1) else [result]
        if len(patterns) == 1 and (patterns[0] is None or not isinstance(result, tuple)):
            named = {"the result": result}
        elif len(several) == len(patterns) > 1:
            named = {f"result {position}": item for position, item in enumerate(several)}
        else:
            got = f"a {type(result).__name__} of {len(several)}" if several is result else "one value"
            raise ShapeError(f"it returned {got}, but {self.signature.text!r} has {len(patterns)} after the ->")
        for (name, item), pattern in zip(named.items(), patterns, strict=True):
            if item is None and pattern is not None:
                raise ShapeError(f"{name} is None, where {self.signature.text!r} has a shape")
        return named

    @untraced
    def match_results(self, match: CallMatch, results: Mapping[str, object]) -> dict[str, list[Requirement]]:
        return match.read_results(_shapes_of(results, self.signature.outputs))

    def _bind(self, args: Sequence[object], kwargs: Mapping[str, object]) -> inspect.BoundArguments:
        bound = self.parameters.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound

    def _located(self, step: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return step(*args, **kwargs)
        except OpError as error:
            raise locate(error, self.name, None, "", user_location()) from None

    def _key(self, args: Sequence[Any], kwargs: Mapping[str, object]) -> tuple[Hashable, ...] | None:
        """All that decides whether the arguments pass, if they are plain arrays and numbers."""
        values = args[self.takes_self : self.takes_self + len(self.arrays)]
        if self.numbers or len(values) < len(self.arrays):
            named = self._bind(args, kwargs).arguments
            numbers = [named[name] for name in self.numbers]
            shapes = _plain_shapes([named[name] for name in self.arrays], self.signature.inputs)
            is_plain = shapes is not None and all(type(number) is int for number in numbers)
            return (shapes, *numbers) if is_plain else None
        return _plain_shapes(values, self.signature.inputs)

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Shapes that have passed before cost a look-up."""
        if (key := self._key(args, kwargs)) is None or key not in self._accepted:
            return self._call_slowly(args, kwargs, key)
        result = self.function(*args, **kwargs)
        if (key, self._result_key(result)) in self._accepted:
            return result
        return self._checked_result(self.match(self._bind(args, kwargs).arguments), result, key)

    def _result_key(self, result: object) -> tuple[Hashable, ...] | None:
        patterns = self.signature.outputs
        if len(patterns) < 2:
            return _plain_shapes([result][: len(patterns)], patterns)
        return _plain_shapes(result, patterns) if isinstance(result, tuple) and len(result) == len(patterns) else None

    def _call_slowly(self, args: Sequence[Any], kwargs: Mapping[str, Any], key: Hashable) -> Any:
        bound = self._bind(args, kwargs)
        match = self._located(self.match, bound.arguments)
        if key is not None:
            self._accepted.put(key, True)
        arrays = {name: bound.arguments[name] for name in self.arrays}
        if (graph := graph_for(list(arrays.values()))) is None or key is not None:
            return self._checked_result(match, self.function(*args, **kwargs), key)
        checked = self._located(within(graph, with_checks), self.name, match, arrays, is_argument=True)
        bound.arguments.update(checked)
        result = self.function(*bound.args, **bound.kwargs)
        checks = [x for name, x in checked.items() if x is not arrays[name]]
        self._located(within(graph, enforce_unused), self.name, checks)
        return self._checked_result(match, result, key)

    def _checked_result(self, match: CallMatch, result: Any, key: Hashable) -> Any:
        results = self._located(self.named_results, result)
        self._located(self.match_results, match, results)
        if key is not None and (result_key := self._result_key(result)) is not None:
            self._accepted.put((key, result_key), True)
        elif (graph := graph_for(list(results.values()))) is not None:
            checked = list(
                self._located(within(graph, with_checks), self.name, match, results, is_argument=False).values()
            )
            if any(map(operator.is_not, checked, results.values())):
                make = getattr(result, "_make", type(result))  # A named tuple stays one.
                return checked[0] if len(checked) == 1 else make(checked)
        return result


def _plain_shapes(values: Sequence[object], patterns: Sequence[Pattern]) -> tuple[Hashable, ...] | None:
    shapes: list[Hashable] = []
    for value, pattern in zip(values, patterns, strict=True):
        if pattern is None:
            shapes.append(None)
        elif isinstance(value, np.ndarray):
            shapes.append(value.shape)
        elif isinstance(value, int | float | np.generic):
            shapes.append(())
        else:
            return None
    return tuple(shapes)


def shaped(signature: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Puts a contract such as `"[t,d],[s,d] -> [t,s]"` on a function of arrays or tensors.

    Each call checks its arguments and its results, and `opreg.check(function)` checks the body, with no data.
    """
    if not isinstance(signature, str):
        raise DTypeError("shaped takes a signature, as in @opreg.shaped('[n,k],[k] -> [n]')")

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        contract = Contract(signature, function)

        @functools.wraps(function, updated=())
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            result: R = contract.call(args, kwargs)
            return result

        setattr(checked, _ATTRIBUTE, contract)
        return checked

    return decorate


def contract_of(function: Callable[..., Any]) -> Contract | None:
    """That of a `shaped` function, also under other decorators."""
    found = getattr(inspect.unwrap(function, stop=lambda f: hasattr(f, _ATTRIBUTE)), _ATTRIBUTE, None)
    return found if isinstance(found, Contract) else None
