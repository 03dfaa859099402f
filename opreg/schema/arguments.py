"""The parts of a declaration: inputs, outputs and attrs."""

from __future__ import annotations

from typing import Any, NamedTuple


class ArgDef(NamedTuple):
    """An input or output. With no dtype, type attr or type-list attr it takes `any` dtype."""

    name: str
    dtype_name: str | None = None
    type_attr: str | None = None
    number_attr: str | None = None
    type_list_attr: str | None = None
    is_ref: bool = False
    is_optional: bool = False
    doc: str = ""

    @property
    def is_list(self) -> bool:
        return self.number_attr is not None or self.type_list_attr is not None

    def __str__(self) -> str:
        text = self.dtype_name or self.type_attr or self.type_list_attr or "any"
        text = f"{self.number_attr} * {text}" if self.number_attr else text
        return f"{self.name}: {f'Ref({text})' if self.is_ref else text}{'?' * self.is_optional}"


class AttrDef(NamedTuple):
    """An attr. `kind` is `int`, `list(type)` and so on; an optional attr has the default None."""

    name: str
    kind: str
    minimum: int | None = None
    allowed: tuple[str, ...] | None = None
    has_default: bool = False
    default: Any = None
    doc: str = ""
    spec: str = ""

    @property
    def is_list(self) -> bool:
        return self.kind.startswith("list(")

    @property
    def item_kind(self) -> str:
        return self.kind[5:-1] if self.is_list else self.kind

    def __str__(self) -> str:
        return self.spec
