"""Optimizers, which update nests of arrays in place. Given `IndexedSlices`, they touch only its rows."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError, ShapeError
from opreg.graph import Composite, Dense, IndexedSlices, Tensor, current_graph
from opreg.graph.composite import leaves_of
from opreg.graph.records import fields_of, is_record, static_names
from opreg.runtime import function
from opreg.schema.arrays import Array
from opreg.schema.dtypes import dtype_name
from opreg.shapes import Shape

__all__ = ["SGD", "Adagrad", "Adam"]


@attrs.frozen(eq=False)
class _Update:
    path: str
    param: Array
    grad: Array | IndexedSlices


@attrs.define(eq=False)
class _Slot:
    """What an optimizer remembers of one parameter."""

    path: str
    shape: tuple[int, ...]
    moments: list[Array]
    steps: int = 0


def _memory_of(array: Array) -> Hashable:
    """The same for a view that is made anew for each step."""
    return array.ctypes.data, array.shape, array.strides, array.dtype


def _children(nest: object) -> Mapping[Any, object] | None:
    if isinstance(nest, list | tuple):
        return dict(enumerate(nest))
    if is_record(nest):
        return {name: value for name, value in fields_of(nest).items() if name not in static_names(nest)}
    return nest if isinstance(nest, Mapping) else None


def _updates(path: str, param: object, grad: object) -> Iterator[_Update]:
    """Each parameter that has a gradient. What a record holds besides arrays is in its gradient as it is."""
    if grad is None or (grad is param and not any(isinstance(leaf, np.ndarray) for leaf in leaves_of(param))):
        return
    if (params := _children(param)) is None:
        if not isinstance(param, str | int) or isinstance(grad, np.ndarray):
            yield _checked(path, param, grad)
        return
    grads = _children(grad)
    if grads is None or params.keys() != grads.keys():
        found = f"a {type(grad).__name__}" if grads is None else list(grads)
        raise InvalidArgumentError(f"{path} has the entries {list(params)}, but its gradient has {found}")
    for key, item in params.items():
        yield from _updates(f"{path}.{key}" if is_record(param) else f"{path}[{key!r}]", item, grads[key])


def _checked(path: str, param: object, grad: Any) -> _Update:
    if isinstance(param, Composite) and type(grad) is type(param) and not isinstance(param, IndexedSlices):
        (param, *partitions), (grad, *others) = leaves_of(param), leaves_of(grad)
        if len(partitions) != len(others) or not all(map(np.array_equal, partitions, others)):
            raise ShapeError(f"{path} and its gradient must have the same row lengths")
    if any(isinstance(leaf, Tensor) for leaf in leaves_of([param, grad])):
        raise DTypeError(f"an optimizer works on arrays, but {path} or its gradient is a tensor of a graph")
    if not isinstance(param, np.ndarray) or param.dtype.kind != "f":
        kind = f"an array of {dtype_name(param.dtype)}" if isinstance(param, np.ndarray) else type(param).__name__
        raise DTypeError(f"{path} must be a NumPy array of floats, to be updated in place; got {kind}")
    if not param.flags.writeable:
        raise InvalidArgumentError(f"{path} is read-only; train a copy of it")
    if isinstance(grad, Composite) and not isinstance(grad, IndexedSlices):
        raise DTypeError(f"{path} is dense, but its gradient is a {type(grad).__name__}")
    grad = grad if isinstance(grad, IndexedSlices) else np.asarray(grad)
    if grad.dtype.kind not in "fiu":
        raise DTypeError(f"the gradient of {path} must hold real numbers, got {grad.dtype}")
    rows = grad.values if isinstance(grad, IndexedSlices) else grad
    if Shape(param.shape) != Shape(grad.shape) or rows.shape[1:] != param.shape[1:]:
        raise ShapeError(f"{path} has the shape {Shape(param.shape)}, but its gradient has {Shape(grad.shape)}")
    return _Update(path, param, grad._checked_rows() if isinstance(grad, IndexedSlices) else grad)


def _within(name: str, value: float, limit: float = math.inf) -> float:
    if not isinstance(value, int | float | np.number | np.ndarray):
        raise DTypeError(f"{name} must be a number, got a {type(value).__name__}")
    if not 0 <= value < limit:
        raise InvalidArgumentError(f"{name} must be in [0, {limit}), got {value}")
    return float(value)


class _Optimizer(ABC):
    def __init__(self, learning_rate: float) -> None:
        self.learning_rate = _within("learning_rate", learning_rate)
        self._slots: dict[Hashable, tuple[Array, _Slot]] = {}  # Each with its parameter, so that no other gets its key.
        self._restored: list[_Slot] = []  # From a pickle, until a parameter with that path and shape claims one.

    @abstractmethod
    def _initial_moments(self) -> Sequence[float]: ...

    @abstractmethod
    def _descend(self, steps: int, grad: Array, *moments: Array) -> Sequence[Array]:
        """What to subtract from the parameter, and the next moments. All are vectors of one dtype."""

    def step(self, params: object, grads: object) -> None:
        """Updates the arrays in `params` by `grads`, a nest of the same structure. None leaves a parameter alone.

        Nothing is changed unless every gradient fits.
        """
        if current_graph() is not None:
            raise InvalidArgumentError("an optimizer updates arrays in place, so its step cannot be traced")
        _within("learning_rate", self.learning_rate)
        updates: dict[Hashable, _Update] = {}
        for update in _updates("params", params, grads):
            key = _memory_of(update.param)
            if (tied := updates.get(key)) is not None:  # One array in two places has one gradient: the sum.
                update = attrs.evolve(tied, grad=tied.grad + update.grad)
            updates[key] = update
        for key, update in updates.items():
            self._apply(update, self._slot(key, update))

    def _slot(self, key: Hashable, update: _Update) -> _Slot:
        if key in self._slots:
            return self._slots[key][1]
        param = update.param
        slot = next((s for s in self._restored if (s.path, s.shape) == (update.path, param.shape)), None)
        if slot is not None:
            self._restored.remove(slot)
        else:
            # The system provides zeros lazily, so rows that are never touched cost nothing.
            shape, dtype = param.shape, _working_dtype(param)
            moments = [np.full(shape, x, dtype) if x else np.zeros(shape, dtype) for x in self._initial_moments()]
            slot = _Slot(update.path, shape, moments)
        if slot.moments:
            self._slots[key] = param, slot
        return slot

    def _apply(self, update: _Update, slot: _Slot) -> None:
        param, grad, dtype = update.param, update.grad, _working_dtype(update.param)
        rows: Any = ...
        if isinstance(grad, IndexedSlices):
            summed = grad._summed()
            rows, grad = summed.indices, summed.values
        slot.steps += 1
        vectors = [np.asarray(x, dtype).ravel() for x in (grad, *(moment[rows] for moment in slot.moments))]
        change, *moments = (x.reshape(grad.shape) for x in self._descend(slot.steps, *vectors))
        if rows is ...:
            slot.moments = moments
            param -= change
        else:
            for moment, values in zip(slot.moments, moments, strict=True):
                moment[rows] = values
            param[rows] -= change

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_slots": {}, "_restored": [*(slot for _, slot in self._slots.values()), *self._restored]}


def _working_dtype(param: Array) -> np.dtype[Any]:
    """In float16, squares and epsilon would vanish."""
    return np.promote_types(param.dtype, np.float32)


def _scalars(like: Array, *numbers: float) -> list[Array]:
    """As arrays, they may change without a new trace."""
    return [np.array(number, like.dtype) for number in numbers]


@function
def _momentum_step(grad: Dense, velocity: Dense, rate: Dense, momentum: Dense) -> tuple[Dense, Dense]:
    velocity = momentum * velocity + grad
    return rate * velocity, velocity


@function
def _nesterov_step(grad: Dense, velocity: Dense, rate: Dense, momentum: Dense) -> tuple[Dense, Dense]:
    velocity = momentum * velocity + grad
    return rate * (momentum * velocity + grad), velocity


@function
def _adagrad_step(grad: Dense, squares: Dense, rate: Dense, epsilon: Dense) -> tuple[Dense, Dense]:
    squares = squares + grad * grad
    return rate * grad / raw.Sqrt(squares + epsilon), squares


@function
def _adam_step(grad: Dense, mean: Dense, square: Dense, *scalars: Dense) -> tuple[Dense, Dense, Dense]:
    rate, mean_share, square_share, epsilon = scalars
    mean = mean + mean_share * (grad - mean)
    square = square + square_share * (grad * grad - square)
    return rate * mean / (raw.Sqrt(square) + epsilon), mean, square


class SGD(_Optimizer):
    """`velocity = momentum * velocity + grad`, and `param -= learning_rate * velocity`."""

    def __init__(self, learning_rate: float = 0.01, momentum: float = 0.0, nesterov: bool = False) -> None:
        super().__init__(learning_rate)
        self._momentum, self._nesterov = _within("momentum", momentum, 1), nesterov

    def _initial_moments(self) -> Sequence[float]:
        return [0.0] if self._momentum else []

    def _descend(self, steps: int, grad: Array, *moments: Array) -> Sequence[Array]:
        if not moments:
            return [grad * float(self.learning_rate)]
        step: Any = _nesterov_step if self._nesterov else _momentum_step
        results: Sequence[Array] = step(grad, *moments, *_scalars(grad, self.learning_rate, self._momentum))
        return results


class Adagrad(_Optimizer):
    """`squares += grad**2`, and `param -= learning_rate * grad / sqrt(squares + epsilon)`."""

    def __init__(
        self, learning_rate: float = 0.001, initial_accumulator_value: float = 0.1, epsilon: float = 1e-7
    ) -> None:
        super().__init__(learning_rate)
        self._initial = _within("initial_accumulator_value", initial_accumulator_value)
        self._epsilon = _within("epsilon", epsilon)

    def _initial_moments(self) -> Sequence[float]:
        return [self._initial]

    def _descend(self, steps: int, grad: Array, *moments: Array) -> Sequence[Array]:
        step: Any = _adagrad_step
        results: Sequence[Array] = step(grad, *moments, *_scalars(grad, self.learning_rate, self._epsilon))
        return results


class Adam(_Optimizer):
    """`param -= learning_rate * mean / (sqrt(square) + epsilon)`, for running averages of `grad` and `grad**2`.

    The averages are corrected for having started at zero. Those of rows that a sparse gradient lacks do not decay.
    """

    def __init__(
        self, learning_rate: float = 0.001, beta_1: float = 0.9, beta_2: float = 0.999, epsilon: float = 1e-8
    ) -> None:
        super().__init__(learning_rate)
        self._beta_1, self._beta_2 = _within("beta_1", beta_1, 1), _within("beta_2", beta_2, 1)
        self._epsilon = _within("epsilon", epsilon)

    def _initial_moments(self) -> Sequence[float]:
        return [0.0, 0.0]

    def _descend(self, steps: int, grad: Array, *moments: Array) -> Sequence[Array]:
        # Both corrections go into the scalars.
        root = math.sqrt(1 - self._beta_2**steps)
        rate = self.learning_rate * root / (1 - self._beta_1**steps)
        scalars = _scalars(grad, rate, 1 - self._beta_1, 1 - self._beta_2, self._epsilon * root)
        step: Any = _adam_step
        results: Sequence[Array] = step(grad, *moments, *scalars)
        return results
