"""The onnx package's schemas, by opreg's op names."""

from __future__ import annotations

from functools import cache
from typing import Any

from onnx import defs

FIRST_OPSET = 9
NUM_OUTPUTS = "num_outputs"
STORED_TENSOR = "onnx::StoredTensor"
_FIRST_NUMPY_BROADCASTING = 7
_Option = defs.OpSchema.FormalParameterOption


def op_name(domain: str, op_type: str) -> str:
    return f"{'onnx' if domain in ('', 'ai.onnx') else domain}::{op_type}"


def is_variadic(parameter: Any) -> bool:
    return bool(parameter.option == _Option.Variadic)


def is_optional(parameter: Any) -> bool:
    return bool(parameter.option == _Option.Optional)


@cache
def _history() -> dict[str, dict[int, Any]]:
    history: dict[str, dict[int, Any]] = {}
    for schema in defs.get_all_schemas_with_history():
        history.setdefault(op_name(schema.domain, schema.name), {})[schema.since_version] = schema
    return history


def all_schemas(name: str) -> dict[int, Any]:
    """Each version of the op, by the opset that brought it."""
    return _history().get(name, {})


def declared_names() -> list[str]:
    return list(_history())


def declared_schemas(name: str) -> dict[int, Any]:
    """The versions in use from `FIRST_OPSET` on, and those of the two opsets before that take the same inputs."""
    schemas = all_schemas(name)
    if not name.startswith("onnx::") or min(schemas, default=FIRST_OPSET) >= FIRST_OPSET:
        return schemas
    first = max(version for version in schemas if version <= FIRST_OPSET)
    oldest = max((version for version in schemas if version <= _FIRST_NUMPY_BROADCASTING), default=0)

    def inputs(version: int) -> list[str]:
        return [parameter.name for parameter in schemas[version].inputs]

    return {v: schemas[v] for v in sorted(schemas) if v >= first or (v >= oldest and inputs(v) == inputs(first))}
