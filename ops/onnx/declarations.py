"""Turns the onnx package's schemas into spec strings."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from onnx import helper
from onnx.defs import OpSchema

from opreg.formats.onnx.schemas import NUM_OUTPUTS, STORED_TENSOR, declared_schemas, is_optional, is_variadic
from opreg.formats.onnx.types import dtype_of_type_string
from opreg.registry import declare_op, register_op
from opreg.schema.dtypes import spec_name

_RANDOM = ("Random", "Bernoulli", "Multinomial")
_ELEMENTWISE = """
    Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast Ceil Celu
    Cos Cosh Div Elu Equal Erf Exp Expm1 Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN
    LeakyRelu Less LessOrEqual Log Log1p Max Mean Min Mish Mod Mul Neg Not Or Pow PRelu Reciprocal Relu Round Selu
    Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt StringConcat Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor
"""
_KIND_NAMES = {
    **{kind: kind.lower() for kind in ("INT", "FLOAT", "STRING", "TENSOR")},
    **{f"{kind}S": f"list({kind.lower()})" for kind in ("INT", "FLOAT", "STRING", "TENSOR")},
    **{"GRAPH": "func", "GRAPHS": "list(func)", "SPARSE_TENSOR": "tensor", "TYPE_PROTO": "string"},
}
_KINDS = {getattr(OpSchema.AttrType, name): kind for name, kind in _KIND_NAMES.items()}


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
        may_train = any(parameter.name == "training_mode" for parameter in schema.inputs)
        register_op(
            name,
            inputs,
            outputs,
            attrs,
            doc=(schema.doc or "").strip(),
            stateful=is_random or may_train,
            pure=not is_random,  # The rule of an op that may train says which of its nodes draw.
            elementwise=not schema.domain and schema.name in _ELEMENTWISE.split() and not _aligns_by_axis(schema),
            version=schema.since_version,
        )


def _aligns_by_axis(schema: OpSchema) -> bool:
    """Before opset 7, a second operand need not line up with the last axes of the first."""
    return "axis" in schema.attributes or (schema.name == "PRelu" and schema.since_version < 7)


def _signature(schema: OpSchema) -> tuple[list[str], list[str], list[str]]:
    allowed = {c.type_param_str: _dtype_names(c.allowed_type_strs) for c in schema.type_constraints}
    inputs, outputs = schema.inputs, schema.outputs
    shared = {p.type_str: None for p in inputs if p.type_str in allowed and (p.is_homogeneous or not is_variadic(p))}
    attrs = [f"{name}: {{{', '.join(allowed[name])}}}" for name in shared]
    attrs += [_attr_spec(attr) for name, attr in sorted(schema.attributes.items()) if name != NUM_OUTPUTS]
    attrs += [f"N: int >= {p.min_arity}" for p in inputs if is_variadic(p)]
    if any(is_variadic(p) or is_optional(p) for p in outputs):
        attrs.append(f"{NUM_OUTPUTS}: int >= 0 = 1  # How many outputs the node lists.")

    def arg_spec(p: OpSchema.FormalParameter, count: str) -> str:
        names = allowed.get(p.type_str) or _dtype_names([p.type_str])
        is_fixed_output = count == NUM_OUTPUTS and len(names) == 1  # Also where the input of that type is absent.
        if p.type_str in shared and (p.is_homogeneous or not is_variadic(p)) and not is_fixed_output:
            dtype = p.type_str
        else:
            dtype = names[0] if len(names) == 1 else "any"
        if is_variadic(p):
            dtype = f"{count} * {dtype}"
        elif is_optional(p):
            dtype += "?"
        return _with_doc(f"{p.name.rstrip('.')}: {dtype}", p.description)

    return [arg_spec(p, "N") for p in inputs], [arg_spec(p, NUM_OUTPUTS) for p in outputs], attrs


def _dtype_names(type_strings: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(_dtype_name, type_strings)))


@cache
def _dtype_name(type_string: str) -> str:
    return spec_name(dtype_of_type_string(type_string))


def _attr_spec(attr: OpSchema.Attribute) -> str:
    spec = f"{attr.name}: {_KINDS[attr.type]}"
    if attr.default_value.type:
        spec += f" = {_literal(helper.get_attribute_value(attr.default_value))}"
    elif not attr.required:
        spec += "?"
    return _with_doc(spec, attr.description)


def _literal(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(value.decode() if isinstance(value, bytes) else value)


def _with_doc(spec: str, doc: str) -> str:
    return f"{spec}  # {' '.join(doc.split())}" if doc else spec
