"""`raw_ops` for opreg's own code: a name means opreg's op, even where a program has declared one of that name."""

from __future__ import annotations

from opreg.registry.ops import builtin_op as _builtin_op
from opreg.runtime.op_functions import op_function as _op_function


def __getattr__(name: str) -> object:
    return _op_function(name, _builtin_op, globals())
