"""Turns the onnx package's schemas into spec strings."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from onnx import helper

from opreg.formats.onnx.schemas import NUM_OUTPUTS, STORED_TENSOR, declared_schemas, is_optional, is_variadic
from opreg.formats.onnx.types import dtype_of_type_string
from opreg.registry import declare_op
from opreg.schema.dtypes import spec_name

_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
_KINDS = {
    **{kind: kind.lower() for kind in ("INT", "FLOAT", "STRING", "TENSOR")},
    **{f"{kind}S": f"list({kind.lower()})" for kind in ("INT", "FLOAT", "STRING", "TENSOR")},
    **{"GRAPH": "func", "GRAPHS": "list(func)", "SPARSE_TENSOR": "tensor", "TYPE_PROTO": "string"},
}


def is_known(name: str) -> bool:
    return name == STORED_TENSOR or bool(declared_schemas(name))


def declare(name: str) -> None:
    if name == STORED_TENSOR:
        declare_op(
            name,
            ["data: uint8?  # The elements, packed as in the file."],
            ["output: dtype"],
            ["dtype: type", "shape: shape", "problem: string = ''  # Why there is no data."],
            doc="External weights that only a run unpacks, or that cannot be read, which only a run minds.",
        )
    for schema in declared_schemas(name).values():
        inputs, outputs, attrs = _signature(schema)
        is_random = schema.name.startswith(_RANDOM)
        doc = (schema.doc or "").strip()
        declare_op(name, inputs, outputs, attrs, doc=doc, stateful=is_random, version=schema.since_version)


def _signature(schema: Any) -> tuple[list[str], list[str], list[str]]:
    allowed = {c.type_param_str: _dtype_names(c.allowed_type_strs) for c in schema.type_constraints}
    inputs, outputs = schema.inputs, schema.outputs
    shared = {p.type_str: None for p in inputs if p.type_str in allowed and (p.is_homogeneous or not is_variadic(p))}
    attrs = [f"{name}: {{{', '.join(allowed[name])}}}" for name in shared]
    attrs += [_attr_spec(attr) for name, attr in sorted(schema.attributes.items()) if name != NUM_OUTPUTS]
    attrs += [f"N: int >= {p.min_arity}" for p in inputs if is_variadic(p)]
    if any(is_variadic(p) or is_optional(p) for p in outputs):
        attrs.append(f"{NUM_OUTPUTS}: int >= 0 = 1  # How many outputs the node lists.")

    def arg_spec(p: Any, count: str) -> str:
        if p.type_str in shared and (p.is_homogeneous or not is_variadic(p)):
            dtype = p.type_str
        else:
            names = allowed.get(p.type_str) or _dtype_names([p.type_str])
            dtype = names[0] if len(names) == 1 else "any"
        dtype = f"{count} * {dtype}" if is_variadic(p) else dtype + "?" * is_optional(p)
        return _with_doc(f"{p.name.rstrip('.')}: {dtype}", p.description)

    return [arg_spec(p, "N") for p in inputs], [arg_spec(p, NUM_OUTPUTS) for p in outputs], attrs


def _dtype_names(type_strings: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(spec_name(dtype_of_type_string(text)) for text in type_strings))


def _attr_spec(attr: Any) -> str:
    spec = f"{attr.name}: {_KINDS[attr.type.name]}"
    if attr.default_value.type:
        spec += f" = {_literal(helper.get_attribute_value(attr.default_value))}"
    elif not attr.required:
        spec += "?"
    return _with_doc(spec, attr.description)


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(value.decode() if isinstance(value, bytes) else value)


def _with_doc(spec: str, doc: str) -> str:
    return f"{spec}  # {' '.join(doc.split())}" if doc else spec
