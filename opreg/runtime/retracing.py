"""Notices a function that keeps being traced, and tells which argument is at fault."""

from __future__ import annotations

import sys
import warnings
from collections import Counter
from collections.abc import Hashable, Mapping
from types import FrameType

import numpy as np

from opreg.graph.composite import flatten
from opreg.graph.records import typed_key
from opreg.runtime.feeds import Shapes
from opreg.runtime.tracing import Trace

_MOST_RETRACES = 4
_CHANGES = (
    "changes its structure, or a field of a record that holds no array",
    "is a Python value that changes; pass it as an array, such as np.float32(x)",
    "changes its dtype or rank",
)


def _kinds(argument: object) -> tuple[Hashable, Hashable, Hashable]:
    """What a trace depends on, in the order of `_CHANGES`."""
    leaves: list[object] = []
    structure = flatten(argument, leaves)
    values = tuple(None if isinstance(leaf, np.ndarray) else typed_key(leaf) for leaf in leaves)
    return structure, values, tuple((leaf.dtype, leaf.ndim) for leaf in leaves if isinstance(leaf, np.ndarray))


class RetraceWatch:
    def __init__(self, function_name: str) -> None:
        self._function_name = function_name
        self._last: dict[str, tuple[Hashable, ...]] = {}
        self._causes: Counter[str] = Counter()
        self._count = 0

    def see(self, arguments: Mapping[str, object], unfit: Trace | None, shapes: Shapes | None) -> None:
        """For each new trace. `unfit` is an earlier one for such arguments, whose guards refuse these `shapes`."""
        if self._count >= _MOST_RETRACES:
            return
        last, self._last = self._last, {name: _kinds(value) for name, value in arguments.items()}
        causes = self._changes_since(last) if unfit is None or shapes is None else _forced_sizes(unfit, shapes)
        self._causes.update(causes)
        self._count += bool(causes)
        if self._count == _MOST_RETRACES:
            ((cause, _),) = self._causes.most_common(1)
            warnings.warn(
                f"{self._function_name} keeps being traced again, which is slow: {cause}", stacklevel=_depth()
            )

    def _changes_since(self, last: Mapping[str, tuple[Hashable, ...]]) -> list[str]:
        causes = []
        for name, kinds in self._last.items():
            pairs = zip(_CHANGES, kinds, last.get(name, kinds), strict=True)
            causes += [f"the argument {name!r} {change}" for change, new, old in pairs if new != old][:1]
        return causes


def _forced_sizes(trace: Trace, shapes: Shapes) -> list[str]:
    sizes = trace.matcher.match(shapes)
    symbols = {symbol for guard in trace.guards if not guard.holds(sizes) for symbol in guard.symbols}
    return [
        f"the argument {tensor.name!r} changes a size that Python code reads, as len() and range() do; "
        "use opreg.shape, opreg.scan or opreg.while_loop"
        for tensor in trace.inputs
        if tensor.shape.symbols & symbols
    ]


def _depth() -> int:
    """The `stacklevel` of the nearest caller outside opreg."""
    frame: FrameType | None = sys._getframe(1)
    depth = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("opreg."):
        frame, depth = frame.f_back, depth + 1
    return depth
