"""Remembers what shape functions said, since large graphs repeat the same calls on the same shapes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import attrs

from opreg.limits import MAX_VALUE_SIZE
from opreg.registry.binding import flatten_args, freeze, map_args
from opreg.shapes.context import InferenceContext
from opreg.shapes.requirements import Requirement
from opreg.shapes.spec import TensorSpec


@attrs.frozen
class Inferred:
    """All that inference found for one call. `outputs` has a spec, a list of specs or None per declared output."""

    attrs: dict[str, Any]
    outputs: list[Any]
    requirements: tuple[Requirement, ...]
    warnings: tuple[str, ...]
    values_read: tuple[int, ...]
    data_errors: tuple[str, ...]
    has_effects: bool

    @classmethod
    def of(cls, c: InferenceContext, attr_values: dict[str, Any], outputs: list[Any]) -> Inferred:
        found = tuple(c.requirements), tuple(c.warnings), tuple(c.values_read), tuple(c.data_errors)
        return cls(attr_values, outputs, *found, c.has_effects)

    def copy_outputs(self) -> list[Any]:
        """Each tensor needs a spec of its own, since `set_shape` and passes change them."""
        return map_args(lambda spec: spec.with_shape(spec.shape), self.outputs)


def cache_key(op_def: object, specs: Sequence[Any], attr_values: Mapping[str, object]) -> Hashable:
    """A key for all that a shape function can see of a call; None if it can see more than a key would hold."""
    key: list[object] = [op_def]
    for spec in specs:
        if type(spec) is not TensorSpec:
            if spec is not None and (spec := cache_key(None, spec, {})) is None:
                return None
            key.append(spec)
        elif spec.invented is not None or (spec.value is not None and spec.value.size > MAX_VALUE_SIZE):
            return None
        else:
            value = None if spec.value is None else freeze(spec.value)
            key.append((spec.dtype, spec.shape.dims, value, spec.facts, spec.content))
    return (*key, *attr_values, *map(freeze, attr_values.values()))


def is_repeatable(c: InferenceContext, inferred: Inferred) -> bool:
    """Whether the result follows from the key alone, which it does not if it has a symbol of its own."""
    inputs = flatten_args(c.specs)
    if any(spec.invented is not None for spec in inputs):
        return False
    used = {symbol for requirement in inferred.requirements for symbol in requirement.condition.symbols}
    for spec in flatten_args(inferred.outputs):
        if spec.content is not None and all(spec.content is not other.content for other in inputs):
            return False  # It may stand for this very input.
        used.update(spec.shape.symbols, spec.value_symbols)
    for spec in inputs:
        used.difference_update(spec.shape.symbols, spec.value_symbols)
    return not used
