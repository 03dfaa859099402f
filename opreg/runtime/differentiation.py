"""`grad` and `value_and_grad`: gradients of Python functions, to any order."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import core_ops
from opreg.graph.composite import Composite, leaves_of, map_values, rebuild, split_record
from opreg.graph.conversion import convert_to_tensor
from opreg.graph.indexed_slices import IndexedSlices
from opreg.graph.node import Tensor
from opreg.graph.records import fields_of, is_record, new_record, static_names
from opreg.isolation import P, R
from opreg.runtime.function import Function
from opreg.schema.arrays import is_python_value
from opreg.schema.dtypes import dtype_name
from opreg.transforms import gradients


class Differentiated:
    """A function, with the arguments that its derivative is taken by. A class, so that it pickles."""

    def __init__(self, fn: Callable[..., Any], argnums: int | Sequence[int], has_aux: bool) -> None:
        self.fn, self.argnums, self.has_aux = fn, argnums, has_aux

    def _positions(self, count: int) -> list[int]:
        positions = [self.argnums] if isinstance(self.argnums, int) else list(self.argnums)
        if not all(-count <= position < count for position in positions):
            raise InvalidArgumentError(f"argnums is {self.argnums}, but there are {count} positional arguments")
        return [position % count for position in positions]

    def as_data(self, args: Sequence[Any]) -> tuple[Any, ...]:
        """Python numbers would otherwise be constants of the trace."""
        chosen = self._positions(len(args))
        return tuple(_as_data(x) if i in chosen else x for i, x in enumerate(args))

    def evaluate(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, Any, Any]:
        """Adds the function's nodes. Gives the nest that stands for the chosen arguments, the value and the aux."""
        chosen = self._positions(len(args))
        inputs = [map_values(_watch, x) if i in chosen else x for i, x in enumerate(args)]
        # Containers of their own, since the function may change those that it is given.
        watched = map_values(lambda x: x, tuple(inputs[i] for i in chosen))
        value, aux = self.fn(*inputs, **kwargs), None
        if self.has_aux:
            if not isinstance(value, list | tuple) or len(value) != 2:
                found = f"{len(value)} values" if isinstance(value, list | tuple) else f"a {type(value).__name__}"
                raise DTypeError(f"with has_aux, the function must return a pair (value, aux), got {found}")
            value, aux = value
        return watched[0] if isinstance(self.argnums, int) else watched, value, aux


class _Gradient:
    def __init__(
        self, fn: Callable[..., Any], argnums: int | Sequence[int], with_value: bool, has_aux: bool = False
    ) -> None:
        """Stored pickles call this, and those of the first release leave out `has_aux`."""
        self._function, self._with_value = Differentiated(fn, argnums, has_aux), with_value
        # With the function's name and those of its arguments, for messages.
        self._traced = Function(functools.update_wrapper(functools.partial(self._build), fn, updated=()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Gradient, (self._function.fn, self._function.argnums, self._with_value, self._function.has_aux)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._traced(*self._function.as_data(args), **kwargs)

    def _build(self, *args: Any, **kwargs: Any) -> Any:
        watched, value, aux = self._function.evaluate(args, kwargs)
        if isinstance(value, list | tuple | dict):
            hint = "" if self._function.has_aux else "; pass has_aux=True to return more"
            raise DTypeError(f"the function must return one tensor, got a {type(value).__name__}{hint}")
        grads = gradients_like(watched, value if isinstance(value, Composite) else convert_to_tensor(value))
        if not self._function.has_aux:
            return (value, grads) if self._with_value else grads
        return ((value, aux), grads) if self._with_value else (grads, aux)


def gradients_like(watched: Any, y: Tensor | Composite, seed: Tensor | None = None) -> Any:
    """The gradient of `y` in the structure of `watched`, with zeros where none arrives."""
    xs: list[Any] = []
    map_values(xs.append, watched)
    found = iter(gradients([y], [x for x in xs if x is not None], [seed]))
    return map_values(lambda x: None if x is None else _or_zeros(x, next(found)), watched)


def _as_data(value: Any) -> Any:
    if is_python_value(value) or isinstance(value, np.floating):
        return convert_to_tensor(value)
    if isinstance(value, dict):
        return {key: _as_data(item) for key, item in value.items()}
    if is_record(value):
        return _with_floats_as_data(value)
    if isinstance(value, list | tuple):
        return rebuild((type(value), None, (None,) * len(value)), [_as_item(item) for item in value])
    return value


def _as_item(item: Any) -> Any:
    """Among arrays, a list of numbers is a nest."""
    return map_values(_as_data, item) if is_python_value(item) else _as_data(item)


def _with_floats_as_data(record: object) -> object:
    """A record's floats are parameters too. Its other fields that hold no array are settings."""
    fields, parts = fields_of(record), split_record(record)
    for name in fields.keys() - static_names(record):
        if isinstance(fields[name], float | np.floating) or (parts is not None and name in parts[1].children):
            fields[name] = _as_data(fields[name])
    return new_record(type(record), fields)


def _watch(value: Any) -> Any:
    """A tensor of its own, so that other uses of the argument do not count towards its gradient."""
    if value is None:
        return None
    if isinstance(value, Composite) and not isinstance(value, IndexedSlices):  # Those stand for a dense tensor.
        components, static = value._flatten()
        return value._rebuild(static, [_watch(components[0]), *components[1:]])
    tensor = core_ops.call(core_ops.IDENTITY, value)
    if tensor.dtype is not None and tensor.dtype.kind != "f":
        raise DTypeError(f"only float arguments have gradients, got {dtype_name(tensor.dtype)}")
    return tensor


def _or_zeros(x: Any, grad: Any) -> Any:
    if grad is not None:
        return grad
    zeros = core_ops.call(core_ops.ZEROS_LIKE, leaves_of(x)[0])
    return x._as_gradient(zeros) if isinstance(x, Composite) else zeros


def grad(fn: Callable[P, object], argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Callable[P, Any]:
    """A function that gives the gradient of the sum of `fn`'s result, by the arguments at `argnums`.

    Each gradient has its argument's structure, and is `IndexedSlices` for a tensor that was only gathered from. With
    `has_aux`, `fn` returns `(value, aux)`, and the function gives `(gradient, aux)`.
    """
    return _Gradient(fn, argnums, with_value=False, has_aux=has_aux)


def value_and_grad(
    fn: Callable[P, R], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[P, tuple[R, Any]]:
    """Like `grad`, but the function gives `(value, gradient)`, or with `has_aux`, `((value, aux), gradient)`."""
    return _Gradient(fn, argnums, with_value=True, has_aux=has_aux)
