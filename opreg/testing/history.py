"""`check_compatibility`: holds ops to a file of their earlier declarations, one JSON object a line."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from opreg.errors import FormatError, OpError
from opreg.formats.atomic import atomic_write
from opreg.registry.ops import find_op, get_op, op_name, versions_of
from opreg.schema.compatibility import breaking_changes
from opreg.schema.op_def import OpDef


def _line(op_def: OpDef) -> str:
    specs = {part: list(map(str, getattr(op_def, part))) for part in ("inputs", "outputs", "attrs")}
    return json.dumps({"name": op_def.name, "version": op_def.version, **specs, "stateful": op_def.stateful})


def _read(path: Path) -> list[OpDef]:
    history = []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines() if path.exists() else (), 1):
        try:
            history += [OpDef.parse(**json.loads(line))] if line.strip() else []
        except (ValueError, TypeError, OpError) as error:
            raise FormatError(f"{path}:{number} is not an op's declaration: {error}") from None
    return history


def _breaks(old: OpDef) -> list[str]:
    new = find_op(old.name, old.version)
    if new is None or new.version != old.version:
        return [f"version {old.version} was removed" if find_op(old.name) else "the op was removed"]
    return breaking_changes(old, new)


def check_compatibility(history: str | os.PathLike[str], ops: Iterable[Any], *, update: bool = False) -> None:
    """Checks that every declaration in the file `history` still holds, and that it records `ops` as they are now.

    `ops` are names or op functions. With `update`, what is new is added to the file, unless something breaks.
    A failure raises AssertionError.
    """
    __tracebackhide__ = True
    path = Path(history)
    recorded = _read(path)
    if breaks := dict.fromkeys(f"\n  {old.name}: {change}" for old in recorded for change in _breaks(old)):
        fix = "Keep each declaration as it was, and register the change as a new op or with a higher `version`"
        raise AssertionError(
            f"these changes break calls and graphs that {path} promises to run:{''.join(breaks)}\n{fix}"
        )
    names = {get_op(op_name(op)).name for op in ([ops] if isinstance(ops, str) else ops)} | {
        old.name for old in recorded
    }
    lines = set(map(_line, recorded))
    unrecorded = [e.value for name in sorted(names) for e in versions_of(name).values() if _line(e.value) not in lines]
    if unrecorded and not update:
        listed = ", ".join(dict.fromkeys(op_def.name for op_def in unrecorded))
        raise AssertionError(f"nothing breaks, but {path} does not yet record {listed}. Call again with update=True")
    if unrecorded:
        ordered = sorted(recorded + unrecorded, key=lambda op_def: (op_def.name, op_def.version))
        with atomic_write(path) as file:
            file.write("".join(f"{_line(op_def)}\n" for op_def in ordered).encode())
