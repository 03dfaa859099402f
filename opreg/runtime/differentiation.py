"""`grad` and `value_and_grad`: gradients of Python functions, to any order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import core_ops
from opreg.graph.composite import Composite, leaves_of, map_values
from opreg.graph.conversion import convert_to_tensor
from opreg.isolation import P, R
from opreg.runtime.function import Function
from opreg.schema.arrays import is_python_value
from opreg.schema.dtypes import dtype_name
from opreg.transforms import gradients


class _Gradient:
    """A class rather than a closure, so that it pickles."""

    def __init__(self, fn: Callable[..., Any], argnums: int | Sequence[int], with_value: bool) -> None:
        self.fn, self.argnums, self.with_value = fn, argnums, with_value
        self._traced = Function(self._build)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Gradient, (self.fn, self.argnums, self.with_value)

    def _positions(self, count: int) -> list[int]:
        positions = [self.argnums] if isinstance(self.argnums, int) else list(self.argnums)
        if not all(-count <= position < count for position in positions):
            raise InvalidArgumentError(f"argnums is {self.argnums}, but there are {count} positional arguments")
        return [position % count for position in positions]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        chosen = self._positions(len(args))
        # Python numbers would otherwise be constants of the trace.
        return self._traced(*(_as_data(x) if i in chosen else x for i, x in enumerate(args)), **kwargs)

    def _build(self, *args: Any, **kwargs: Any) -> Any:
        chosen = self._positions(len(args))
        inputs = [map_values(_watch, x) if i in chosen else x for i, x in enumerate(args)]
        value = self.fn(*inputs, **kwargs)
        if isinstance(value, list | tuple | dict):
            raise DTypeError(f"the function must return one tensor, got a {type(value).__name__}")
        watched: list[Any] = []
        map_values(watched.append, [inputs[i] for i in chosen])
        found = iter(gradients([value if isinstance(value, Composite) else convert_to_tensor(value)], watched))
        grads = tuple(map_values(lambda x: _or_zeros(x, next(found)), inputs[i]) for i in chosen)
        result = grads[0] if isinstance(self.argnums, int) else grads
        return (value, result) if self.with_value else result


def _as_data(value: Any) -> Any:
    if is_python_value(value):
        return convert_to_tensor(value)
    if isinstance(value, dict):
        return {key: _as_data(item) for key, item in value.items()}
    return map_values(lambda item: convert_to_tensor(item) if is_python_value(item) else item, value)


def _watch(value: Any) -> Any:
    """A tensor of its own, so that other uses of the argument do not count towards its gradient."""
    if isinstance(value, Composite):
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


def grad(fn: Callable[P, object], argnums: int | Sequence[int] = 0) -> Callable[P, Any]:
    """A function that gives the gradient of the sum of `fn`'s result, by the arguments at `argnums`.

    Each gradient has its argument's structure, and is `IndexedSlices` for a tensor that was only gathered from.
    """
    return _Gradient(fn, argnums, with_value=False)


def value_and_grad(fn: Callable[P, R], argnums: int | Sequence[int] = 0) -> Callable[P, tuple[R, Any]]:
    """Like `grad`, but the function gives `(value, gradient)`."""
    return _Gradient(fn, argnums, with_value=True)
