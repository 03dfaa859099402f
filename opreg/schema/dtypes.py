"""dtypes are NumPy's. Spec strings spell a few of them TensorFlow's way, and strings are object arrays."""

from __future__ import annotations

from functools import cache
from typing import Any, TypeAlias

import numpy as np

from opreg.errors import DTypeError, did_you_mean

DType: TypeAlias = np.dtype[Any]

STRING: DType = np.dtype(object)
VARIANT: DType = np.dtype([("variant", object)])  # Holds what is no tensor, such as an ONNX sequence.
_INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
_FLOATS = ("half", "bfloat16", "float", "double")
_QUANTIZED = ("qint8", "quint8", "qint16", "quint16", "qint32")
_COMPLEX = ("complex64", "complex128")
_EXOTIC = (
    *("resource", "variant", "int2", "uint2", "int4", "uint4", "float4_e2m1fn", "float8_e8m0fnu"),
    *("float8_e5m2", "float8_e5m2fnuz", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz"),
    *("float6_e2m3fn", "float6_e3m2fn"),
)
SPEC_NAMES = frozenset((*_INTEGERS, *_FLOATS, *_QUANTIZED, *_COMPLEX, *_EXOTIC, "bool", "string"))
TYPE_CLASSES = {
    "numbertype": _FLOATS + _INTEGERS + _COMPLEX + _QUANTIZED,
    "numerictype": _FLOATS + _INTEGERS + _COMPLEX + _QUANTIZED,
    "realnumbertype": _FLOATS + _INTEGERS,
    "realnumerictype": _FLOATS + _INTEGERS,
    "quantizedtype": _QUANTIZED,
}
_NUMPY_TO_SPEC = {"float16": "half", "float32": "float", "float64": "double", "object": "string"}
_SPEC_TO_NUMPY = {spec: name for name, spec in _NUMPY_TO_SPEC.items()}
_PACKED_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4": 4, "float6": 6}
_PYTHON_TYPES = {float: "float32", int: "int32", str: "object", bytes: "object"}
# `dtype.name` takes microseconds, which every new node would pay.
_NAMES: dict[DType, str] = {STRING: "string", VARIANT: "variant"}


def find_spec_name(word: str) -> str | None:
    """The spec-string spelling of `float32`, `DT_FLOAT` and the like; None if `word` is no dtype."""
    word = word[3:].lower() if word.startswith("DT_") else word
    word = _NUMPY_TO_SPEC.get(word, word)
    return word if word in SPEC_NAMES else None


def as_dtype(value: Any) -> DType:
    """The NumPy dtype that `value` names. As in TensorFlow, "float" is float32."""
    if isinstance(value, str) and (name := find_spec_name(value)):
        value = VARIANT if name == "variant" else _SPEC_TO_NUMPY.get(name, name)
    elif isinstance(value, type):
        value = _PYTHON_TYPES.get(value, value)
    if value is None:  # NumPy would read it as float64.
        raise DTypeError("expected a dtype, got None")
    try:
        dtype: DType = np.dtype(value)
    except (TypeError, ValueError, SyntaxError):
        if isinstance(value, str) and value in SPEC_NAMES:
            raise DTypeError(f"NumPy has no dtype {value!r}") from None
        raise DTypeError(f"{value!r} is not a dtype{did_you_mean(value, [*_NUMPY_TO_SPEC, *SPEC_NAMES])}") from None
    if dtype.kind in "SUT":
        return STRING
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def dtype_name(dtype: DType | None) -> str:
    """How messages and files spell a dtype: `float32`, `string`, or `unknown`."""
    if dtype is None:
        return "unknown"
    if (name := _NAMES.get(dtype)) is None:
        name = dtype.name
        if name in SPEC_NAMES or name in _NUMPY_TO_SPEC:
            _NAMES[dtype] = name
    return name


def spec_name(dtype: DType) -> str:
    """How spec strings spell a dtype: `float`, `double`, `half`, `string`."""
    name = dtype_name(dtype)
    return _NUMPY_TO_SPEC.get(name, name)


def display_name(spec: str) -> str:
    """`dtype_name` for a spec-string spelling."""
    return spec if spec == "string" else _SPEC_TO_NUMPY.get(spec, spec)


@cache
def bit_width(dtype: DType) -> int:
    """Of one element as files store it. NumPy gives even the narrowest a whole byte."""
    return _PACKED_BITS.get(dtype.name.partition("_")[0], 8 * dtype.itemsize)
