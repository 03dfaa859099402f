"""Instances of a program's dataclasses and attrs classes, which are nests if they hold arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Mapping
from typing import Any, cast

import attrs

from opreg.registry.binding import freeze


def is_record(value: object) -> bool:
    kind = type(value)
    is_declared = hasattr(kind, "__dataclass_fields__") or hasattr(kind, "__attrs_attrs__")
    return is_declared and not kind.__module__.startswith("opreg.")


def _declared_fields(kind: type) -> tuple[Any, ...]:
    return dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else attrs.fields(kind)


def fields_of(record: object) -> dict[str, Any]:
    """All that the record holds, with what `__post_init__` has added."""
    names = [field.name for field in _declared_fields(type(record)) if hasattr(record, field.name)]
    return {name: getattr(record, name) for name in names} | getattr(record, "__dict__", {})


def static_names(record: object) -> set[str]:
    """The fields that are marked as in JAX, with `metadata={"static": True}`."""
    return {field.name for field in _declared_fields(type(record)) if field.metadata.get("static")}


def new_record(kind: type, fields: Mapping[str, object]) -> Any:
    """It skips `__init__`, whose converters and validators would not expect tensors or gradients."""
    record: object = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record


def typed_key(value: object) -> Hashable:
    """A key for a value that a trace depends on, which tells `Config(1)` from `Config(1.0)` as the trace would."""
    if isinstance(value, tuple | list | set | frozenset):
        return type(value), (tuple if isinstance(value, tuple | list) else frozenset)(map(typed_key, value))
    if isinstance(value, dict):
        return dict, *map(typed_key, value.items())
    if type(value).__eq__ is object.__eq__ or not (dataclasses.is_dataclass(value) or attrs.has(type(value))):
        return cast(Hashable, freeze(value))
    compared = [f.name for f in _declared_fields(type(value)) if getattr(f, "compare", getattr(f, "eq", True))]
    fields = [typed_key(getattr(value, name, None)) for name in compared]
    return freeze(value) if isinstance(value, Hashable) else type(value), *fields


@attrs.frozen
class RecordLayout:
    """Which fields of a record are its children in a nest, and what the others hold."""

    children: tuple[str, ...]
    others: Mapping[str, object] = attrs.field(eq=False)
    key: Hashable
