"""Remembers what shape functions said, since large graphs repeat the same calls on the same shapes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from opreg.limits import MAX_VALUE_SIZE
from opreg.registry.binding import flatten_args, freeze, map_args
from opreg.registry.rules import SHAPE_RULES, find_rule
from opreg.schema.op_def import OpDef
from opreg.shapes.context import InferenceContext
from opreg.shapes.requirements import Requirement
from opreg.shapes.spec import TensorSpec


class Answer(NamedTuple):
    """All that inference found for one call. `outputs` has a spec, a list of specs or None per declared output."""

    attrs: dict[str, Any]
    outputs: list[Any]
    requirements: tuple[Requirement, ...]
    warnings: tuple[str, ...]
    values_read: tuple[int, ...]
    data_errors: tuple[str, ...]

    def copy_for(self, node: str) -> Answer:
        """With specs of its own, since `set_shape` and rewrites change them."""
        requirements = self.requirements and tuple([r._replace(node=node) for r in self.requirements])
        return tuple.__new__(Answer, (self.attrs, map_args(_copy, self.outputs), requirements, *self[3:]))


def _copy(spec: TensorSpec) -> TensorSpec:
    return spec.with_shape(spec.shape)


def question(op_def: OpDef, specs: Sequence[Any], attrs: Mapping[str, Any]) -> Hashable:
    """A key for all that a shape function can see of a call; None if it can see more than a key would hold."""
    if op_def.graph_attrs or op_def.is_opaque:
        return None
    key: list[Any] = [op_def]
    for spec in specs:
        if type(spec) is not TensorSpec:
            if spec is not None and (spec := question(op_def, spec, {})) is None:
                return None
            key.append(spec)
        elif spec.invented is not None or (spec.value is not None and spec.value.size > MAX_VALUE_SIZE):
            return None
        else:
            value = None if spec.value is None else freeze(spec.value)
            key.append((spec.dtype, spec.shape.dims, value, spec.facts, spec.content))
    return (*key, *attrs, *map(freeze, attrs.values()))


def is_repeatable(c: InferenceContext, answer: Answer) -> bool:
    """Whether the answer follows from the question alone: it comes from opreg, and has no symbol of its own."""
    entry, inputs = find_rule(SHAPE_RULES, c.op_def), flatten_args(c.specs)
    if entry is None or not entry.origin.is_builtin or any(spec.invented is not None for spec in inputs):
        return False
    used = {symbol for requirement in answer.requirements for symbol in requirement.condition.symbols}
    for spec in flatten_args(answer.outputs):
        if spec.content is not None and all(spec.content is not other.content for other in inputs):
            return False  # It may stand for this very input.
        used.update(spec.shape.symbols, spec.value_symbols)
    for spec in inputs:
        used.difference_update(spec.shape.symbols, spec.value_symbols)
    return not used
