"""Matches a call to its op's declaration. Checks run in one order: arity, attrs, dtypes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError, OpError
from opreg.limits import MAX_LIST_LENGTH, MAX_VALUE_SIZE
from opreg.registry.store import Cache
from opreg.schema.arguments import ArgDef
from opreg.schema.arrays import as_array
from opreg.schema.attr_values import CONVERTERS, check_constraints, convert_attr
from opreg.schema.dtypes import DType, as_dtype, dtype_name, spec_name
from opreg.schema.op_def import OpDef
from opreg.shapes.shape import Shape, as_shape


def _as_graph(value: Any) -> Any:
    if not hasattr(value, "infer_as_body"):
        raise DTypeError(f"expected a Graph, got {value!r:.100}")
    return value


_CONVERTERS = {**CONVERTERS, "shape": as_shape, "func": _as_graph}
_FALLBACK_DTYPES = [np.dtype(name) for name in ("int32", "int64", "float32", "float64", "complex128", "bool", "O")]


class Binding(NamedTuple):
    """Every attr's value, and per output its dtype or list of dtypes. None is a dtype that is not known."""

    attrs: dict[str, Any]
    output_dtypes: tuple[Any, ...]


def flatten_args(args: Iterable[Any]) -> list[Any]:
    """One item per tensor, from one item per declared argument."""
    flat = []
    for arg in args:
        if type(arg) is list:
            flat += [item for item in arg if item is not None]
        elif arg is not None:
            flat.append(arg)
    return flat


def map_args(function: Callable[[Any], Any], args: Iterable[Any]) -> list[Any]:
    """Applies `function` to each tensor, keeping lists and absent arguments."""
    return [None if a is None else map_args(function, a) if type(a) is list else function(a) for a in args]


def freeze(value: Any) -> Any:
    """A key that is equal only for attr values that mean the same. Large arrays compare by identity."""
    kind = type(value)
    if kind is int or kind is str or value is None:
        return value
    if kind is list or kind is tuple:
        # The attrs of a tree ensemble hold millions of numbers.
        kinds = set(map(type, value)) if len(value) > MAX_VALUE_SIZE else None
        if kinds == {float}:
            return float, np.array(value).tobytes()
        return tuple(value) if kinds in ({int}, {str}) else tuple(map(freeze, value))
    if isinstance(value, np.ndarray):
        if value.size > MAX_VALUE_SIZE:
            return Identity(value)
        return value.dtype, value.shape, tuple(value.flat) if value.dtype == object else value.tobytes()
    if kind is Shape:
        return kind, value.dims
    if isinstance(value, float | complex | np.inexact):
        return kind, repr(value)  # Tells 0.0 from -0.0, and finds NaN again.
    return (kind, value) if isinstance(value, Hashable) else Identity(value)


class Identity:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.value is self.value


def check_arity(op_def: OpDef, args: Sequence[Any]) -> None:
    if len(args) != len(op_def.inputs):
        raise InvalidArgumentError(f"expected {len(op_def.inputs)} inputs, got {len(args)}")
    for arg, value in zip(op_def.inputs, args, strict=True):
        if value is None and not arg.is_optional:
            raise InvalidArgumentError(f"the input {arg.name} is missing")
        if arg.is_list and not isinstance(value, list | tuple):
            raise DTypeError(f"the input {arg.name} must be a list of tensors, got {type(value).__name__}")


def convert_attrs(op_def: OpDef, attrs: Mapping[str, Any]) -> dict[str, Any]:
    """The attrs that were given, checked. None stands for "not given"."""
    converted = {}
    for name, value in attrs.items():
        if name in op_def.attr_defs:
            if value is not None:
                converted[name] = convert_attr(op_def.attr_defs[name], value, _CONVERTERS)
        elif op_def.is_opaque:
            converted[name] = value
        else:
            raise InvalidArgumentError(op_def.unknown_name(name, "attr"))
    return converted


_bindings: Cache[Binding] = Cache(4096)


def bind(op_def: OpDef, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> Binding:
    """Infers and checks the attrs, given inputs that have a `.dtype`."""
    if op_def.graph_attrs or op_def.is_opaque or any(isinstance(value, np.ndarray) for value in attrs.values()):
        return _bind(op_def, inputs, attrs)  # A cache would keep graphs and weights alive.
    dtypes = [x if x is None else tuple([t if t is None else (t.dtype,) for t in _boxed(x)]) for x in inputs]
    key = op_def, tuple(dtypes), tuple([(name, freeze(value)) for name, value in attrs.items()])
    return _bindings.get(key) or _bindings.put(key, _bind(op_def, inputs, attrs))


def _boxed(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def _bind(op_def: OpDef, inputs: Sequence[Any], given: Mapping[str, Any]) -> Binding:
    check_arity(op_def, inputs)
    attrs = convert_attrs(op_def, given)
    for attr in op_def.attrs:
        if attr.name not in attrs and not attr.has_default and attr.name not in op_def.inferred_attrs:
            if attr.kind != "shape" or attr.name not in given:
                raise InvalidArgumentError(f"the attr {attr.name} is missing")
            attrs[attr.name] = Shape(None)
    sources = {name: f"attr {name}" for name in attrs}
    for arg, value in zip(op_def.inputs, inputs, strict=True):
        if value is not None:
            _infer_from(op_def, arg, _boxed(value), attrs, sources)
    for attr in op_def.attrs:
        if attr.name not in attrs:
            attrs[attr.name] = None if attr.default is None else convert_attr(attr, attr.default, _CONVERTERS)
    return Binding(attrs, output_dtypes(op_def, attrs))


def output_dtypes(op_def: OpDef, attrs: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(_output_dtypes(arg, attrs) for arg in op_def.outputs)


def _infer_from(op_def: OpDef, arg: ArgDef, tensors: list[Any], attrs: dict[str, Any], sources: dict[str, str]) -> None:
    def settle(name: str, value: Any, what: str, shown: Callable[[Any], str], error: type[OpError]) -> None:
        if attrs.get(name) is None:
            attrs[name] = value
            if value is not None:
                sources[name] = arg.name
                try:
                    check_constraints(op_def.attr_defs[name], value)
                except OpError as failure:
                    raise type(failure)(f"{arg.name}: {failure.message}") from None
        elif value is not None and shown(attrs[name]) != shown(value):
            first = shown(attrs[name])
            raise error(f"{arg.name} must have the {what} of {sources[name]} ({name} = {first}), got {shown(value)}")

    if arg.number_attr:
        settle(arg.number_attr, len(tensors), "length", str, InvalidArgumentError)
    if arg.type_list_attr:
        dtypes = [tensor.dtype for tensor in tensors]
        settle(arg.type_list_attr, dtypes, "dtypes", lambda v: ", ".join(map(dtype_name, v)), DTypeError)
    for tensor in tensors:
        if tensor is None:
            if arg.type_attr or arg.dtype_name:
                raise InvalidArgumentError(f"the list {arg.name} holds None")
        elif arg.type_attr:
            settle(arg.type_attr, tensor.dtype, "dtype", dtype_name, DTypeError)
        elif arg.dtype_name and tensor.dtype is not None and spec_name(tensor.dtype) != arg.dtype_name:
            wanted = dtype_name(as_dtype(arg.dtype_name))
            raise DTypeError(f"{arg.name} must be {wanted}, got {dtype_name(tensor.dtype)}")


def _output_dtypes(arg: ArgDef, attrs: Mapping[str, Any]) -> Any:
    if arg.type_list_attr:
        return list(attrs[arg.type_list_attr])
    dtype = attrs[arg.type_attr] if arg.type_attr else as_dtype(arg.dtype_name) if arg.dtype_name else None
    if not arg.number_attr:
        return dtype
    if attrs[arg.number_attr] > MAX_LIST_LENGTH:
        raise InvalidArgumentError(f"{arg.name} would have more than {MAX_LIST_LENGTH} tensors")
    return [dtype] * attrs[arg.number_attr]


class Untyped(NamedTuple):
    """Python data that takes its dtype from the op: `convert(dtype)` makes the tensor, `sample` stands in for it."""

    sample: Any
    convert: Callable[[DType | None], Any]


def convert_inputs(
    op_def: OpDef, args: Sequence[Any], attrs: Mapping[str, Any], lift: Callable[[Any], Any]
) -> list[Any]:
    """Each input as a tensor. `lift` gives a tensor, or `Untyped` for a value that has no dtype of its own."""
    check_arity(op_def, args)

    def guarded(arg: ArgDef, function: Callable[[Any], Any], value: Any) -> Any:
        try:
            return function(value)
        except OpError as error:
            raise (error if error.op else type(error)(f"{arg.name}: {error.message}")) from None

    groups = [
        [None if item is None else guarded(arg, lift, item) for item in (value if arg.is_list else [value])]
        for arg, value in zip(op_def.inputs, args, strict=True)
    ]
    if any(type(item) is Untyped for items in groups for item in items):
        known = convert_attrs(op_def, {name: attrs.get(name) for name in op_def.inferred_attrs})
        by_attr: dict[str | None, list[Any]] = {}
        for arg, items in zip(op_def.inputs, groups, strict=True):
            by_attr.setdefault(arg.type_attr, []).extend(item for item in items if item is not None)
        for arg, items in zip(op_def.inputs, groups, strict=True):
            for position, item in enumerate(items):
                if type(item) is not Untyped:
                    continue
                if arg.type_attr and arg.type_attr not in known:
                    known[arg.type_attr] = _shared_dtype(op_def, arg.type_attr, by_attr[arg.type_attr])
                listed = known.get(arg.type_list_attr or "", [])[position : position + 1]
                dtype = as_dtype(arg.dtype_name) if arg.dtype_name else known.get(arg.type_attr or "", *listed)
                items[position] = guarded(arg, item.convert, dtype)
    return [items if arg.is_list else items[0] for arg, items in zip(op_def.inputs, groups, strict=True)]


def _shared_dtype(op_def: OpDef, name: str, items: list[Any]) -> DType | None:
    """That of a typed input, else the attr's default, else the first allowed dtype that all the data fits."""
    for item in items:
        if type(item) is not Untyped and item.dtype is not None:
            return item.dtype  # type: ignore[no-any-return]
    attr, samples = op_def.attr_defs[name], [item.sample for item in items if type(item) is Untyped]
    free = []
    for sample in samples:
        with suppress(OpError):
            array = as_array(sample)
            free.append((array.size == 0, array.dtype))
    naturals = [dtype for _, dtype in sorted(free, key=lambda pair: pair[0])]
    for dtype in [*[attr.default] * isinstance(attr.default, np.dtype), *naturals, *_FALLBACK_DTYPES]:
        if attr.allowed is None or spec_name(dtype) in attr.allowed:
            with suppress(OpError):
                for sample in samples:
                    as_array(sample, dtype)
                return dtype
    return None
