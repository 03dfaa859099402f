"""The onnx package's schemas, by opreg's op names."""

from __future__ import annotations

from functools import cache

from onnx.defs import OpSchema, get_all_schemas_with_history

FIRST_OPSET = 7  # The first with NumPy's broadcasting.
NEWEST_OPSET = 29  # That the decompositions were written for.
NUM_OUTPUTS = "num_outputs"
STORED_TENSOR = "onnx::StoredTensor"
_Option = OpSchema.FormalParameterOption


def op_name(domain: str, op_type: str) -> str:
    return f"{'onnx' if domain in ('', 'ai.onnx') else domain}::{op_type}"


def is_variadic(parameter: OpSchema.FormalParameter) -> bool:
    return bool(parameter.option == _Option.Variadic)


def is_optional(parameter: OpSchema.FormalParameter) -> bool:
    return bool(parameter.option == _Option.Optional)


@cache
def _history() -> dict[str, dict[int, OpSchema]]:
    history: dict[str, dict[int, OpSchema]] = {}
    for schema in get_all_schemas_with_history():
        history.setdefault(op_name(schema.domain, schema.name), {})[schema.since_version] = schema
    return history


def all_schemas(name: str) -> dict[int, OpSchema]:
    """Each version of the op, by the opset that brought it."""
    return _history().get(name, {})


def declared_names() -> list[str]:
    return list(_history())


def declared_schemas(name: str) -> dict[int, OpSchema]:
    """The versions in use from `FIRST_OPSET` on. Other domains number their opsets apart, and keep them all."""
    schemas = all_schemas(name)
    oldest = max((version for version in schemas if version <= FIRST_OPSET), default=0)
    return {v: schemas[v] for v in sorted(schemas) if v >= oldest or not name.startswith("onnx::")}
