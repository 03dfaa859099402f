"""What to call a function with: the shapes that its contract gives, and the dtypes that its annotations give."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import MethodType
from typing import Any

import attrs
import numpy as np

from opreg.custom.annotations import annotated_dtypes
from opreg.custom.shaped import Contract, contract_of
from opreg.errors import DTypeError, NotFoundError, did_you_mean
from opreg.graph.composite import leaves_of
from opreg.runtime.function import Function
from opreg.schema.dtypes import DType, as_dtype
from opreg.shapes.dim import Dim
from opreg.shapes.shape import Shape
from opreg.shapes.signature import BATCH, Axis
from opreg.shapes.spec import TensorSpec

_EMPTY = inspect.Parameter.empty
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
# What an array without an annotation may hold, the likeliest first.
_GUESSES = tuple(map(np.dtype, ("float32", "int64", "bool", "float64", "int32")))


@attrs.frozen
class ArrayArgument:
    """`dtypes` are those that it may have, the likeliest first."""

    shape: Shape | Sequence[Axis]
    dtypes: Sequence[DType]

    def shape_at(self, name: str, run_length: int) -> Shape:
        """With that many dims for a `...` or a `*run`, and a name for each `?`."""
        if isinstance(self.shape, Shape):
            dims: list[Any] = list(self.shape.dims or ())
        else:
            dims = [text for axis in self.shape for text in _spelled_out(axis, run_length)]
        shape = Shape(dims)
        named = [
            dim if isinstance(dim, int) or dim.is_named or dim.is_ragged else f"{name}_{i}"
            for i, dim in enumerate(shape)
        ]
        return Shape(None if isinstance(self.shape, Shape) and self.shape.rank is None else named)


def _spelled_out(axis: Axis, run_length: int) -> list[str]:
    if axis.run is None:
        return [axis.text]
    return [f"{'batch' if axis.run == BATCH else axis.run}_{position}" for position in range(run_length)]


@attrs.frozen
class Subject:
    """A function to check. Its parameters are `arrays`, `nests` of arrays and specs, plain `values`, or `missing`."""

    function: Callable[..., object]
    contract: Contract | None
    arrays: Mapping[str, ArrayArgument]
    nests: Mapping[str, object]
    values: Mapping[str, object]
    missing: Sequence[str]

    @property
    def location(self) -> str | None:
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        return None if code is None else f"{code.co_filename}:{code.co_firstlineno}"

    @property
    def has_runs(self) -> bool:
        return any(axis.run for x in self.arrays.values() if not isinstance(x.shape, Shape) for axis in x.shape)

    @property
    def names(self) -> set[str]:
        """Of the sizes that the user has named, and so holds to be independent."""
        names = {value.as_symbol.name for value in self.values.values() if isinstance(value, Dim) and value.as_symbol}
        specs = [leaf for leaf in leaves_of(dict(self.nests)) if isinstance(leaf, TensorSpec)]
        names |= {symbol.name for spec in specs for symbol in spec.shape.symbols}
        for x in self.arrays.values():
            if isinstance(x.shape, Shape):
                names |= {symbol.name for symbol in x.shape.symbols}
            else:
                names |= {name for axis in x.shape for name in axis.names}
                names |= {name for axis in x.shape if axis.run for name in _spelled_out(axis, 2)}
        return {name for name in names if name}

    def call(self, values: Mapping[str, object]) -> object:
        parameters = inspect.signature(self.function).parameters.values()
        args = [values[p.name] for p in parameters if p.kind is p.POSITIONAL_ONLY]
        return self.function(
            *args,
            **{p.name: values[p.name] for p in parameters if p.name in values and p.kind is not p.POSITIONAL_ONLY},
        )


def _peeled(function: Callable[..., Any]) -> tuple[Callable[..., Any], tuple[object, ...], dict[str, object]]:
    """The function under a partial, a bound method or a callable object, and the arguments that those give it."""
    if isinstance(function, functools.partial):
        inner, args, kwargs = _peeled(function.func)
        return inner, (*args, *function.args), kwargs | function.keywords
    if isinstance(function, MethodType):
        return function.__func__, (function.__self__,), {}
    if contract_of(function) is None and contract_of(method := type(function).__call__) is not None:
        return method, (function,), {}
    return function, (), {}


def _given_array(value: Any, dtypes: Sequence[DType]) -> ArrayArgument | None:
    if isinstance(value, TensorSpec | np.ndarray):
        return ArrayArgument(Shape(value.shape), dtypes if value.dtype is None else [value.dtype])
    return ArrayArgument(Shape(value), dtypes) if isinstance(value, str | list | tuple | Shape) else None


def _is_nest(value: object) -> bool:
    arrays = [leaf for leaf in leaves_of(value) if isinstance(leaf, TensorSpec | np.ndarray)]
    return bool(arrays) and arrays[0] is not value


def _dtypes(function: Callable[..., Any], name: str) -> list[DType]:
    if (allowed := annotated_dtypes(function, name)) is None:
        return list(_GUESSES)
    dtypes = list(map(as_dtype, allowed))
    return [dtype for dtype in _GUESSES if dtype in dtypes] or dtypes[:1]


def subject_of(checked: Callable[..., Any], inputs: Mapping[str, object]) -> Subject:
    """`inputs` gives parameters a shape, a `TensorSpec` or a plain value, in place of what the contract says."""
    outer, args, kwargs = _peeled(checked)
    contract = contract_of(outer)
    function = contract.function if contract else outer.python_function if isinstance(outer, Function) else outer
    signature = inspect.signature(function)
    parameters = {name: p for name, p in signature.parameters.items() if p.kind not in _VARIADIC}
    for name in inputs.keys() - parameters.keys():
        raise NotFoundError(f"the function has no parameter {name!r}{did_you_mean(name, parameters)}")
    specs = dict(zip(parameters, (outer.input_signature or ()) if isinstance(outer, Function) else (), strict=False))
    given = {name: spec for name, spec in specs.items() if isinstance(spec, TensorSpec) or _is_nest(spec)} | dict(
        inputs
    )
    if contract is None and not given:
        raise DTypeError("the function has no shapes to check; put @opreg.shaped on it, or pass inputs={'x': '[b,3]'}")
    patterns = dict(zip(contract.arrays, contract.signature.inputs, strict=True)) if contract else {}
    values, arrays, nests = dict(signature.bind_partial(*args, **kwargs).arguments), {}, {}
    for name, parameter in parameters.items():
        if _is_nest(given.get(name)):
            nests[name] = given[name]
        elif name in given:
            if (array := _given_array(given[name], _dtypes(function, name))) is None:
                values[name] = given[name]
            else:
                arrays[name] = array
        elif name in values:
            continue
        elif (pattern := patterns.get(name)) is not None:
            arrays[name] = ArrayArgument(pattern, _dtypes(function, name))
        elif parameter.default is not _EMPTY:
            values[name] = parameter.default
        elif contract and name in contract.numbers:
            values[name] = Dim.symbol(name)
        elif parameter.annotation in (float, "float"):
            values[name] = 1.0
    missing = [name for name in parameters if name not in values | arrays | nests]
    return Subject(function, contract, arrays, nests, values, missing)
