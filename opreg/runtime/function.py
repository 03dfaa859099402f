"""`opreg.function`: traces a Python function once per dtypes and ranks, and runs the plan from then on."""

from __future__ import annotations

import functools
import inspect
import os
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import MethodType
from typing import Any, Concatenate, Generic, Protocol, Self, overload

import attrs
import numpy as np
from typing_extensions import ParamSpec, TypeVar

from opreg.errors import DTypeError, InvalidArgumentError, NotTraceableError
from opreg.graph.composite import (
    Composite,
    Structure,
    flatten,
    leaves_of,
    map_leaves,
    map_values,
    rebuild,
    split_record,
)
from opreg.graph.conversion import graph_for
from opreg.graph.graph import CURRENT, Graph
from opreg.graph.node import Tensor
from opreg.graph.records import typed_key
from opreg.graph.scopes import placeholder_for, within
from opreg.isolation import call_locked
from opreg.limits import MAX_PLANS
from opreg.registry.kernels import PREFERENCE
from opreg.registry.store import Cache
from opreg.runtime.feeds import Shapes
from opreg.runtime.retracing import RetraceWatch
from opreg.runtime.tracing import Trace, declare_like, declare_signature, parameter_names, signature_feeds, trace
from opreg.schema.arrays import Array, as_array
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec

P = ParamSpec("P", default=...)
Q = ParamSpec("Q")
T = TypeVar("T")
R = TypeVar("R", default=Any)

ndarray = np.ndarray
_current_graph, _preference = CURRENT.get, PREFERENCE.get


def _is_array_like(value: object) -> bool:
    protocols = ("__array__", "__dlpack__", "__array_interface__")
    is_buffer = isinstance(value, memoryview) or type(value).__module__ == "array"
    return is_buffer or (not isinstance(value, type | Shape) and any(hasattr(value, name) for name in protocols))


def _fits(value: object, spec: TensorSpec) -> bool:
    shape, dtype = getattr(value, "shape", None), getattr(value, "dtype", None)
    is_typed = dtype is not None and spec.dtype is not None
    return shape is not None and spec.shape.is_compatible_with(shape) and not (is_typed and dtype != spec.dtype)


@attrs.frozen
class _Held:
    """A record that is part of the trace, arrays and all, like any other hashable argument."""

    record: Hashable


def _hold(argument: object) -> object:
    if split_record(argument) is None:
        return argument
    try:
        hash(argument)
    except TypeError:
        return argument
    return _Held(argument)


def _release(argument: object) -> object:
    return argument.record if isinstance(argument, _Held) else argument


class Function(Generic[P, R]):
    """Array arguments become placeholders with symbolic dims; any other argument is part of the trace."""

    def __init__(self, python_function: Callable[P, R], input_signature: Sequence[object] | None = None) -> None:
        if input_signature is not None:
            is_list = isinstance(input_signature, list | tuple)
            if not is_list or not all(isinstance(spec, TensorSpec) for spec in leaves_of(input_signature)):
                raise DTypeError("input_signature must be a list with a TensorSpec, or a nest of them, per argument")
        functools.update_wrapper(self, python_function, updated=())
        self.python_function, self.input_signature = python_function, input_signature
        self.trace_count = 0
        self._holds_records = False
        self._watch = RetraceWatch(getattr(self, "__qualname__", "a function"))
        self._locks: dict[int, threading.RLock] = {}  # By process: a fork may copy a lock that another thread holds.
        self._traces: dict[Hashable, list[Trace]] = Cache(MAX_PLANS)
        self._declared: Cache[tuple[Graph, list[Any]]] = Cache()
        self._calls: Cache[Callable[..., R]] = Cache()  # By the dtypes and shapes of the arguments.

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if kwargs or _current_graph() is not None:
            return self._call(args, kwargs)
        key: tuple[Any, ...] = (_preference(),)
        for x in args:
            if type(x) is not ndarray:
                return self._call_with_composites(args)
            key += (x.dtype, x.shape)
        run: Callable[..., R] | None = self._calls.get(key)
        return run(*args) if run is not None else self._call(args, kwargs, key, args)

    def _call_with_composites(self, args: tuple[object, ...]) -> R:
        key: list[Any] = [_preference()]
        arrays: list[Array] = []
        for x in args:
            parts: Sequence[Any] = (x,)
            # A signature may have partitions to compare, which the key cannot vouch for.
            if isinstance(x, Composite) and self.input_signature is None:
                parts, static = x._flatten()
                key += (type(x), static, len(parts))
            for part in parts:
                if type(part) is not ndarray:
                    return self._call(args, {})
                key += (part.dtype, part.shape)
            arrays += parts
        run: Callable[..., R] | None = self._calls.get(tuple(key))
        return run(*arrays) if run is not None else self._call(args, {}, tuple(key), arrays)

    def _call(
        self, args: tuple[object, ...], kwargs: dict[str, Any], plain_key: Hashable = None, given: Sequence[object] = ()
    ) -> R:
        """`plain_key` finds the plan from now on, if the arrays `given` prove to need no conversion."""
        if _current_graph() is not None:
            return self._run(args, kwargs, plain_key, given)
        return self._attempt(self._run, args, kwargs, plain_key, given)

    def _attempt(self, use: Callable[..., T], args: tuple[object, ...], kwargs: dict[str, Any], *more: object) -> T:
        """A record that hashes, as with `eq=False`, becomes part of the trace if Python code needs its arrays."""
        if not self._holds_records:
            try:
                return use(args, kwargs, *more)
            except NotTraceableError:
                if self.input_signature is not None or all(_hold(x) is x for x in (*args, *kwargs.values())):
                    raise
        result = use(tuple(map(_hold, args)), {name: _hold(x) for name, x in kwargs.items()}, *more)
        self._holds_records = True
        return result

    def _invoke(self, args: Sequence[object], kwargs: Mapping[str, object]) -> R:
        python_function: Callable[..., R] = self.python_function
        return python_function(*map(_release, args), **{name: _release(x) for name, x in kwargs.items()})

    def _run(self, args: tuple[object, ...], kwargs: dict[str, Any], plain_key: Hashable, given: Sequence[object]) -> R:
        leaves: list[Any] = []
        structure = flatten((args, kwargs), leaves)
        if _current_graph() is not None or Tensor in map(type, leaves):
            return within(graph_for(leaves), self._invoke)(args, kwargs)
        kind, arrays = self._classify(args, kwargs, structure, leaves)
        shapes = tuple([array.shape for array in arrays])
        key = (_preference(), kind, shapes)
        if (run := self._calls.get(key)) is None:
            run = self._calls.put(key, self._find_trace(kind, structure, leaves, arrays).bind(shapes))
        is_unchanged = plain_key is not None and len(given) == len(arrays)
        if is_unchanged and all(x is y and not y.dtype.hasobject for x, y in zip(given, arrays, strict=True)):
            self._calls.put(plain_key, run)
        return run(*arrays)

    def _classify(
        self, args: tuple[object, ...], kwargs: dict[str, object], structure: Structure, leaves: list[Any]
    ) -> tuple[Hashable, list[Array]]:
        """What decides the trace, and the arrays to feed. Converts the arrays among `leaves`."""
        if self.input_signature is not None:
            if kwargs:
                args = inspect.signature(self.python_function).bind(*args, **kwargs).args
            return None, signature_feeds(*self._declaration(), args)
        arrays, kinds = [], []
        for position, leaf in enumerate(leaves):
            if type(leaf) is ndarray or _is_array_like(leaf):
                leaves[position] = array = as_array(leaf)
                arrays.append(array)
                kinds.append((array.dtype, array.ndim))
            elif isinstance(leaf, Hashable):
                kinds.append((None, typed_key(leaf)))  # type: ignore[arg-type]
            else:
                raise DTypeError(f"an argument must be an array or hashable, got a {type(leaf).__name__}")
        return (structure, *kinds), arrays

    def _declare(self) -> tuple[Graph, list[Any]]:
        graph, signature = Graph(), self.input_signature or ()
        return graph, within(graph, declare_signature)(signature, parameter_names(self.python_function, len(signature)))

    def _declaration(self) -> tuple[Graph, list[Any]]:
        """Placeholders for the input signature, against which the arguments are converted."""
        return self._declared.get(None) or self._declared.put(None, self._declare())

    def _find_trace(self, kind: Hashable, structure: Structure, leaves: list[Any], arrays: list[Array] | None) -> Trace:
        lock = self._locks.setdefault(os.getpid(), threading.RLock())
        return call_locked(lock, self._find_or_add, kind, structure, leaves, arrays)

    def _find_or_add(
        self, kind: Hashable, structure: Structure, leaves: list[Any], arrays: list[Array] | None
    ) -> Trace:
        shapes = None if arrays is None else tuple([array.shape for array in arrays])
        known = self._traces.get(kind, [])
        for candidate in known:
            if not candidate.guards or (shapes is not None and candidate.accepts(shapes)):
                return candidate
        if self.input_signature is not None:
            graph, args = self._declare()
            new = self._trace(graph, args, {}, shapes)
            given = {}
        else:
            args, kwargs = rebuild(structure, leaves)
            new = self._trace_like(args, kwargs, shapes)
            given = self._by_name(args, kwargs)
        self._watch.see(given, known[0] if known else None, shapes)
        if len(self._traces) >= MAX_PLANS:
            self._traces.pop(next(iter(self._traces)))
        self._traces[kind] = [new, *known[: MAX_PLANS - 1]]
        return new

    def _by_name(self, args: Sequence[object], kwargs: Mapping[str, object]) -> dict[str, object]:
        return dict(zip(parameter_names(self.python_function, len(args)), args, strict=True)) | dict(kwargs)

    def _trace_like(
        self, args: Sequence[object], kwargs: Mapping[str, object], shapes: Shapes | None, takes_specs: bool = False
    ) -> Trace:
        graph, taken = Graph(), set[str]()

        def declare(name: str, value: object) -> object:
            def declare_leaf(leaf: object) -> object:
                if takes_specs and isinstance(leaf, TensorSpec):
                    return within(graph, placeholder_for)(leaf, name)
                return declare_like(graph, leaf, name, taken)

            return map_values(declare_leaf, value)

        args = list(map(declare, parameter_names(self.python_function, len(args)), args))
        return self._trace(graph, args, {name: declare(name, value) for name, value in kwargs.items()}, shapes)

    def _trace(self, graph: Graph, args: Sequence[Any], kwargs: Mapping[str, Any], shapes: Shapes | None) -> Trace:
        inputs = list(dict.fromkeys(x for x in leaves_of((args, kwargs)) if isinstance(x, Tensor)))
        new = trace(graph, lambda: self._invoke(args, kwargs), inputs, shapes)
        self.trace_count += 1
        return new

    def _trace_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Trace, list[Array]]:
        if self.input_signature and not args and not kwargs:
            return self._find_trace(None, None, [], None), []
        return self._attempt(self._trace_and_feeds, args, kwargs)

    def _trace_and_feeds(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Trace, list[Array]]:
        leaves: list[Any] = []
        structure = flatten((args, kwargs), leaves)
        kind, arrays = self._classify(args, kwargs, structure, leaves)
        return self._find_trace(kind, structure, leaves, arrays), arrays

    def get_graph(self, *args: object, **kwargs: object) -> Graph:
        """The graph traced for these arguments, which an input signature makes optional.

        A `TensorSpec` may stand for any array, and gives the input its dims and their names.
        """
        if any(isinstance(leaf, TensorSpec) for leaf in leaves_of((args, kwargs))):
            args, kwargs = map_leaves(lambda leaf: as_array(leaf) if _is_array_like(leaf) else leaf, (args, kwargs))
            self._check_against_signature(args, kwargs)
            return self._trace_like(args, kwargs, None, takes_specs=True).graph
        return self._trace_for(args, kwargs)[0].graph

    def _check_against_signature(self, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        if self.input_signature is None:
            return
        given: list[Any] = []
        map_values(given.append, inspect.signature(self.python_function).bind(*args, **kwargs).args)
        declared = leaves_of(self.input_signature)
        if len(given) != len(declared) or not all(map(_fits, given, declared)):
            raise InvalidArgumentError(f"{given!r:.200} does not fit the input signature {declared}")

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Function[Concatenate[Any, Q], R], instance: object, owner: type | None = None
    ) -> Callable[Q, R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<opreg.function {getattr(self, '__qualname__', '')}>"

    def __reduce__(self) -> tuple[Any, ...]:
        from opreg.runtime.function_pickling import reduce_function

        return reduce_function(self)


class _Decorator(Protocol):
    def __call__(self, fn: Callable[P, R], /) -> Function[P, R]: ...


@overload
def function(fn: Callable[P, R], input_signature: Sequence[object] | None = None) -> Function[P, R]: ...
@overload
def function(*, input_signature: Sequence[object] | None = None) -> _Decorator: ...
def function(fn: Callable[P, R] | None = None, input_signature: Sequence[object] | None = None) -> object:
    """Traces `fn` into a graph with symbolic dims, so that new sizes do not trace it again.

    Python code that forces a dim specialises the trace on it. Arrays that `fn` closes over are copied when traced.
    """
    return functools.partial(Function, input_signature=input_signature) if fn is None else Function(fn, input_signature)
