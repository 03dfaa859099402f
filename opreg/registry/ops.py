"""Op declarations, by name and version."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from opreg.errors import DTypeError, NotFoundError, did_you_mean
from opreg.registry.first_release import listed_name, was_declared, was_unknown
from opreg.registry.plugins import load_for, load_plugins
from opreg.registry.store import Entries, Origin, Table
from opreg.schema.op_def import OpDef

OpLike: TypeAlias = str | OpDef | Callable[..., object]
T = TypeVar("T")

OPS: Table[OpDef] = Table()
_rule_tables: list[Table[Any]] = []


def new_table(is_for_runs: bool = True) -> Table[Any]:
    """A table for one kind of thing that attaches to ops."""
    _rule_tables.append(Table(is_for_runs))
    return _rule_tables[-1]


def is_shadowed(name: str) -> bool:
    """Whether the program has taken this name for an op of its own, which shares nothing with a built-in one."""
    if was_unknown(name):
        return any(table.overrides.get(name) for table in (OPS, *_rule_tables))
    return bool(OPS.overrides.get(name)) and not was_declared(name)


def versions_of(name: str) -> Entries[OpDef]:
    return OPS.overrides.get(name, {}) if is_shadowed(name) else OPS.entries(name)


def layers_for(table: Table[T], op_def: OpDef) -> Sequence[Entries[T]]:
    """What is attached to this very op: the program's entries, and then the defaults."""
    load_for(op_def.name, table.is_for_runs)
    overrides, defaults = table.overrides.get(op_def.name, {}), table.defaults.get(op_def.name, {})
    if op_def.is_opaque:
        return overrides, table.defaults.get(listed_name(op_def.name), {})
    if not is_shadowed(op_def.name):
        return overrides, defaults
    is_default = any(entry.value is op_def for entry in OPS.defaults.get(op_def.name, {}).values())
    return (defaults if is_default else overrides,)


def _newest(entries: Entries[OpDef], version: int | None) -> OpDef | None:
    newest = max((v for v in entries if version is None or v <= version), default=None)
    return None if newest is None else entries[newest].value


def find_op(name: str, version: int | None = None) -> OpDef | None:
    """The newest version of the op, or the newest up to `version`."""
    load_for(name)
    return _newest(versions_of(name), version)


def get_op(name: str, version: int | None = None) -> OpDef:
    """The declaration of an op: its newest version, or the newest up to `version`."""
    op_def = find_op(name, version)
    if op_def is None and (versions := sorted(versions_of(name))):
        raise NotFoundError(f"op {name} has no version up to {version}; it has {versions}")
    if op_def is None:
        raise NotFoundError(f"no op named {name!r} is registered{did_you_mean(name, OPS.ops())}")
    return op_def


def builtin_op(name: str, version: int | None = None) -> OpDef:
    """Like `get_op`, for opreg's own code, which means its own op even where the program has one of that name."""
    load_for(name)
    return (is_shadowed(name) and _newest(OPS.defaults.get(name, {}), version)) or get_op(name, version)


def list_ops() -> list[str]:
    """The names of the ops registered so far."""
    load_plugins()
    return sorted(OPS.ops())


def op_name(op: OpLike) -> str:
    """The name of an op that is given by name, or by its function."""
    name = getattr(getattr(op, "op_def", op), "name", op)
    if not isinstance(name, str):
        raise DTypeError(f'expected the name of an op, as in @opreg.kernel("MyOp"), got {op!r:.100}')
    return name


def attachment_target(name: str, version: int | None, origin: Origin) -> OpDef | None:
    """The op that a program's kernel or rule attaches to; None if it may come later or never.

    The modules of a domain load in any order, and a file may use a `domain::Op` that nobody declares.
    """
    if origin.is_default:
        return None
    load_plugins()
    if was_unknown(name):
        return _newest(OPS.overrides.get(name, {}), version)
    return find_op(name, version) if "::" in name else get_op(name, version)
