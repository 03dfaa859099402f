"""Checks an attr's value against its declaration."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Mapping
from typing import Any, SupportsIndex

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError, OpError, did_you_mean
from opreg.schema.arguments import AttrDef
from opreg.schema.arrays import as_array, frozen
from opreg.schema.dtypes import as_dtype, display_name, spec_name


def _as_int(value: SupportsIndex) -> int:
    if isinstance(value, bool):
        raise TypeError
    return operator.index(value)


def _as_float(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError
    return float(value)


def _as_bool(value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError
    return bool(value)


def _as_string(value: object) -> str:
    if not isinstance(value, str | bytes):
        raise TypeError
    return value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else value


Converters = Mapping[str, Callable[[Any], Any]]
# `shape` and `func` values belong to higher layers, which add their own.
CONVERTERS: Converters = {
    "int": _as_int,
    "float": _as_float,
    "bool": _as_bool,
    "string": _as_string,
    "type": as_dtype,
    "tensor": lambda value: frozen(as_array(value)),
}


def convert_attr(attr: AttrDef, value: Any, converters: Converters) -> Any:
    """`value` in the one form that shape functions and kernels see."""
    convert = converters[attr.item_kind]
    try:
        if attr.is_list and isinstance(value, str | bytes):
            raise TypeError
        converted = [convert(item) for item in value] if attr.is_list else convert(value)
    except OpError as error:
        raise type(error)(f"attr {attr.name}: {error.message}") from None
    except (TypeError, OverflowError):
        raise DTypeError(f"attr {attr.name} must be of kind {attr.kind}, got {value!r:.200}") from None
    check_constraints(attr, converted)
    return converted


def check_constraints(attr: AttrDef, value: Any) -> None:
    if attr.minimum is not None:
        size, what = (len(value), "the length of attr") if attr.is_list else (value, "attr")
        if size < attr.minimum:
            raise InvalidArgumentError(f"{what} {attr.name} must be at least {attr.minimum}, got {size}")
    if attr.allowed is None:
        return
    for item in value if attr.is_list else [value]:
        if item is None:  # A node of unknown dtype.
            continue
        name = item if isinstance(item, str) else spec_name(item)
        if name in attr.allowed:
            continue
        if attr.item_kind == "string":
            hint = did_you_mean(name, attr.allowed)
            raise InvalidArgumentError(f"attr {attr.name} must be one of {list(attr.allowed)}, got {name!r}{hint}")
        allowed = ", ".join(map(display_name, attr.allowed))
        raise DTypeError(f"{attr.name} must be one of {allowed}, got {display_name(name)}")
