"""Whether every call and saved graph that fits one declaration of an op means the same under another."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from opreg.schema.arguments import ArgDef, AttrDef
from opreg.schema.dtypes import spec_name
from opreg.schema.op_def import OpDef


def breaking_changes(old: OpDef, new: OpDef) -> list[str]:
    """Why `new` cannot take the place of `old`; empty if it can."""
    changes = [*_arg_changes("input", old, new), *_arg_changes("output", old, new)]
    for attr in old.attrs:
        if attr.name in new.attr_defs:
            changes += (f"the attr {attr.name} {change}" for change in _attr_changes(attr, new.attr_defs[attr.name]))
        else:
            changes.append(f"the attr {attr.name} was removed")
    added = [attr for attr in new.attrs if attr.name not in old.attr_defs]
    changes += [f"the new attr {attr.name} has no default" for attr in added if not attr.has_default]
    if old.stateful and not new.stateful:
        changes.append("it is no longer stateful, so plans would merge or drop its calls")
    return changes


def _arg_changes(what: str, old: OpDef, new: OpDef) -> Iterator[str]:
    before, after = (old.inputs, new.inputs) if what == "input" else (old.outputs, new.outputs)
    positions = {arg.name: position for position, arg in enumerate(after)}
    for position, arg in enumerate(before):
        if arg.name not in positions:
            yield f"the {what} {arg.name} was removed or renamed"
        elif positions[arg.name] != position:
            yield f"the {what} {arg.name} moved from position {position} to {positions[arg.name]}"
        elif not _is_widening(arg, after[position], what == "input", old, new):
            yield f"the {what} '{arg}' became '{after[position]}'"
    for arg in after[len(before) :]:
        if all(arg.name != other.name for other in before) and not (what == "input" and arg.is_optional):
            yield f"the new input {arg.name} is not optional" if what == "input" else f"the output {arg.name} is new"


def _is_widening(before: ArgDef, after: ArgDef, is_input: bool, old: OpDef, new: OpDef) -> bool:
    """Callers may leave out more inputs, and count on more outputs. A dtype may become a new attr's default."""
    if before.is_optional != after.is_optional and after.is_optional != is_input:
        return False
    if before.dtype_name and after.type_attr and after.type_attr not in old.attr_defs:
        default = new.attr_defs[after.type_attr].default
        after = after._replace(
            type_attr=None, dtype_name=spec_name(default) if isinstance(default, np.dtype) else default
        )
    return before._replace(doc="", is_optional=False) == after._replace(doc="", is_optional=False)


def _attr_changes(old: AttrDef, new: AttrDef) -> Iterator[str]:
    if old.kind != new.kind:
        yield f"was retyped from {old.kind} to {new.kind}"
        return
    least = old.minimum if old.minimum is not None else 0 if old.is_list else -np.inf
    if new.minimum is not None and new.minimum > least:
        yield f"was narrowed: its minimum rose to {new.minimum}"
    if new.allowed is not None and old.allowed is None:
        yield f"was narrowed to {', '.join(new.allowed)}"
    elif new.allowed is not None and (lost := [item for item in old.allowed or () if item not in new.allowed]):
        yield f"was narrowed: it no longer takes {', '.join(lost)}"
    if old.has_default and not new.has_default:
        yield "lost its default"
    elif old.has_default and _value(old.default) != _value(new.default):
        yield f"changed its default, from '{old}' to '{new}'"


def _value(default: object) -> object:
    """A form in which NaN equals itself, and arrays can be compared."""
    if isinstance(default, np.ndarray):
        return default.dtype.name, default.shape, repr(default.tolist())
    return list(map(_value, default)) if isinstance(default, list) else repr(default)
