"""One function per registered op, derived from its declaration: `raw_ops.GatherV2(params=..., indices=..., axis=0)`."""

from __future__ import annotations

from opreg.registry.ops import get_op as _get_op
from opreg.registry.ops import list_ops as _list_ops
from opreg.runtime.op_functions import op_function as _op_function


def __getattr__(name: str) -> object:
    return _op_function(name, _get_op, globals())


def __dir__() -> list[str]:
    return [name for name in _list_ops() if name.isidentifier()]
