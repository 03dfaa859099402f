"""Turns a function's parameters and annotations into the spec strings of an op."""

from __future__ import annotations

import inspect
import types
import typing
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from opreg.errors import InvalidArgumentError, OpError
from opreg.graph.composite import Composite
from opreg.schema.dtypes import as_dtype, find_spec_name, spec_name

_EMPTY = inspect.Parameter.empty
_ATTR_KINDS = {bool: "bool", int: "int", float: "float", str: "string", np.dtype: "type"}
_DTYPES = [np.dtype(code) for code in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "c8", "c16")]
_FAMILIES = (np.floating, np.integer, np.signedinteger, np.unsignedinteger, np.complexfloating, np.inexact, np.number)
_ANY_DTYPE = (_EMPTY, Any, np.ndarray, np.generic)
_PLAIN_FORMS: dict[Any, Any] = {ArrayLike: np.ndarray, DTypeLike: np.dtype}
_RESULT_FORMS: dict[object, type] = {
    float: np.ndarray,
    int: np.int64,
    bool: np.bool_,
}  # For a function that returns a Python number.


@attrs.frozen
class Declaration:
    inputs: list[str]
    outputs: list[str]
    attrs: list[str]
    optional_lists: list[int]  # The positions of the list inputs that may be left out.
    has_ragged: bool  # Whether an annotation names `RaggedTensor`.


def _origin(annotation: object) -> Any:
    return typing.get_origin(annotation) or annotation


def _choices(annotation: object) -> list[object]:
    is_union = _origin(annotation) in (typing.Union, types.UnionType)
    return list(typing.get_args(annotation)) if is_union else [annotation]


def _without_none(annotation: object) -> tuple[object, bool]:
    """`X` for `X | None`, with whether None was there."""
    choices = [choice for choice in _choices(annotation) if choice is not type(None)]
    is_optional = 0 < len(choices) < len(_choices(annotation))
    return typing.Union[tuple(choices)] if is_optional else annotation, is_optional  # noqa: UP007


def _item_of(annotation: object) -> object:
    """`X` for `list[X]`, `Sequence[X]` and `tuple[X, ...]`; None for what is no list."""
    if _origin(annotation) not in (list, tuple, Sequence):
        return None
    items = set(typing.get_args(annotation)) - {...}
    return items.pop() if len(items) == 1 else None if items else _EMPTY


def _is_ragged(annotation: object) -> bool:
    """Whether it is `RaggedTensor`, bare or `Annotated`."""
    base = typing.get_args(annotation)[0] if _origin(annotation) is typing.Annotated else annotation
    return isinstance(base, type) and typing.get_origin(base) is None and issubclass(base, Composite)


def _scalar_type(annotation: object) -> object:
    """`X` for `NDArray[X]` and `Annotated[RaggedTensor, X]`."""
    arguments = typing.get_args(annotation)
    if arguments and _is_ragged(annotation):
        return arguments[1]
    if _origin(annotation) is np.ndarray:
        return next(iter(typing.get_args(arguments[-1])), Any) if arguments else Any
    if getattr(_origin(annotation), "__name__", "") == "NDArray":  # An alias made by a `type` statement.
        return arguments[0] if arguments else Any
    return annotation


def _allowed(scalar: object) -> tuple[str, ...] | None:
    """The dtypes that a scalar type stands for; None for all."""
    scalar = _scalar_type(scalar)
    if isinstance(scalar, typing.TypeVar):
        choices = scalar.__constraints__ or [scalar.__bound__ or Any]
    elif len(choices := _choices(scalar)) == 1:
        if _is_ragged(scalar) or any(_origin(scalar) is wide for wide in _ANY_DTYPE):
            return None
        if any(_origin(scalar) is family for family in _FAMILIES):
            return tuple(spec_name(dtype) for dtype in _DTYPES if np.issubdtype(dtype, _origin(scalar)))
        if not isinstance(scalar, str | np.dtype) and not (isinstance(scalar, type) and issubclass(scalar, np.generic)):
            raise TypeError
        return (spec_name(as_dtype(scalar)),)
    groups = list(map(_allowed, choices))
    return None if None in groups else tuple(dict.fromkeys(name for group in groups for name in group or ()))


def _literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, type | np.dtype):
        return spec_name(as_dtype(value))
    return repr(value.item() if isinstance(value, np.generic) else value)


class _Reader:
    def __init__(self, function: Callable[..., Any], caller_names: dict[str, Any]) -> None:
        self.signature = inspect.signature(function)
        self.names = {**getattr(inspect.unwrap(function), "__globals__", {}), **caller_names}
        self.names |= {variable.__name__: variable for variable in getattr(function, "__type_params__", ())}
        self.attrs: list[str] = []
        self.taken = set(self.signature.parameters)
        self.type_attrs: dict[Hashable, str] = {}
        self.first_type: str | None = None
        self.optional_lists: list[int] = []
        self.has_ragged = False

    def resolve(self, annotation: object, subject: str) -> Any:
        """Evaluates an annotation that is still a string, unless it names a dtype."""
        while isinstance(annotation, str) and (annotation in ("float", "bool") or not find_spec_name(annotation)):
            try:
                annotation = eval(annotation, self.names)
            except Exception as error:
                raise InvalidArgumentError(f"cannot read the annotation of {subject}: {error}") from None
        if _origin(annotation) is typing.Annotated and not _is_ragged(annotation):
            annotation = typing.get_args(annotation)[0]
        for wide, plain in _PLAIN_FORMS.items():
            if annotation in (wide, wide | None):
                return plain if annotation == wide else plain | None
        return annotation

    def new_attr(self, stem: str, kind: str) -> str:
        name = next(name for i in range(len(self.taken) + 1) if (name := f"{stem}{i or ''}") not in self.taken)
        self.taken.add(name)
        self.attrs.append(f"{name}: {kind}")
        return name

    def tensor_type(self, annotation: object, subject: str, is_output: bool) -> str:
        """A dtype, or the type attr that all tensors with this annotation share."""
        scalar = _RESULT_FORMS[annotation] if is_output and annotation in list(_RESULT_FORMS) else annotation
        self.has_ragged |= _is_ragged(scalar)
        scalar = _scalar_type(scalar)
        try:
            allowed = _allowed(scalar)
        except (TypeError, OpError):
            hint = "" if is_output else ". To make it an attr, put a * before it"
            problem = f"{subject} is annotated as {inspect.formatannotation(annotation)}, which is no array type{hint}"
            raise InvalidArgumentError(problem) from None
        if allowed is not None and len(allowed) == 1:
            return allowed[0]
        key: Hashable = scalar if isinstance(scalar, typing.TypeVar) else allowed and frozenset(allowed)
        if _is_ragged(scalar) and (not is_output or Composite in self.type_attrs):
            key = Composite
        if is_output and key is None and any(attr.startswith("dtype: type") for attr in self.attrs):
            return "dtype"
        if key in self.type_attrs:
            return self.type_attrs[key]
        if is_output:
            if key is None and self.first_type:
                return self.first_type
            raise InvalidArgumentError(f"no input gives {subject} its dtype; annotate it, as in NDArray[np.float32]")
        stem = scalar.__name__.lstrip("_") if isinstance(scalar, typing.TypeVar) else "T"
        self.type_attrs[key] = self.new_attr(stem, "type" if allowed is None else f"{{{', '.join(allowed)}}}")
        return self.type_attrs[key]

    def input(self, parameter: inspect.Parameter, position: int) -> str:
        name = parameter.name
        if parameter.default is not _EMPTY and parameter.default is not None:
            raise InvalidArgumentError(f"the input {name} has a default. To make it an attr, put a * before it")
        annotation, is_optional = _without_none(self.resolve(parameter.annotation, name))
        item = _item_of(annotation)
        dtype = self.tensor_type(annotation if item is None else item, name, is_output=False)
        self.first_type = self.first_type or dtype
        is_optional |= parameter.default is None
        if item is None:
            return f"{name}: {dtype}?" if is_optional else f"{name}: {dtype}"
        if is_optional:
            self.optional_lists.append(position)
        return f"{name}: {self.new_attr('N', 'int >= 0' if is_optional else 'int')} * {dtype}"

    def attr(self, parameter: inspect.Parameter) -> str:
        name, default = parameter.name, parameter.default
        annotation = _without_none(self.resolve(parameter.annotation, name))[0]
        if annotation is _EMPTY:
            annotation = np.dtype if isinstance(default, type | np.dtype) and default is not _EMPTY else type(default)
        item = _item_of(annotation)
        if item is _EMPTY and isinstance(default, list | tuple) and default:
            item = type(default[0])
        scalar = annotation if item is None else item
        kind = _ATTR_KINDS.get(_origin(scalar))
        if _origin(scalar) is typing.Literal and all(isinstance(x, str) for x in typing.get_args(scalar)):
            kind = f"{{{', '.join(map(repr, typing.get_args(scalar)))}}}"
        if kind is None:
            kinds = "int, float, bool, str, Literal['a', 'b'], np.dtype, or a list of one of them"
            raise InvalidArgumentError(f"the attr {name} must be annotated as {kinds}")
        if kind == "type" and isinstance(default, str):
            default = as_dtype(default)
        suffix = "" if default is _EMPTY else "?" if default is None else f" = {_literal(default)}"
        return f"{name}: {kind if item is None else f'list({kind})'}{suffix}"

    def outputs(self, count: int) -> list[str]:
        annotation = self.resolve(self.signature.return_annotation, "the result")
        if isinstance(annotation, type) and hasattr(annotation, "_fields"):
            hints = typing.get_type_hints(annotation, self.names, include_extras=True)
            named = {field: hints.get(field, _EMPTY) for field in annotation._fields}
        else:
            items = list(typing.get_args(annotation)) if _origin(annotation) is tuple else [annotation]
            if annotation is _EMPTY or not items or ... in items:
                items = (items or [_EMPTY])[:1] * count
            items = [] if annotation is None else items
            named = {"output" if len(items) == 1 else f"output{i}": item for i, item in enumerate(items)}
        return [
            f"{name}: {self.tensor_type(self.resolve(item, name), name, is_output=True)}"
            for name, item in named.items()
        ]


def read_declaration(function: Callable[..., Any], num_outputs: int, caller_names: dict[str, Any]) -> Declaration:
    """Positional parameters are inputs, and keyword-only ones attrs. `num_outputs` serves if the result is bare."""
    reader = _Reader(function, caller_names)
    inputs: list[str] = []
    for parameter in reader.signature.parameters.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise InvalidArgumentError(f"{parameter} cannot be declared; for several tensors, take a list[np.ndarray]")
        if parameter.kind is parameter.KEYWORD_ONLY:
            reader.attrs.append(reader.attr(parameter))
        else:
            inputs.append(reader.input(parameter, len(inputs)))
    outputs = reader.outputs(num_outputs)
    return Declaration(inputs, outputs, reader.attrs, reader.optional_lists, reader.has_ragged)


def annotated_dtypes(function: Callable[..., Any], parameter: str) -> tuple[str, ...] | None:
    """The dtypes that a parameter's annotation allows; None if it says nothing of them."""
    reader = _Reader(function, {})
    try:
        annotation, _ = _without_none(reader.resolve(reader.signature.parameters[parameter].annotation, parameter))
        return _allowed(annotation)
    except (TypeError, OpError):
        return None
