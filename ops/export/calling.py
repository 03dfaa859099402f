"""Attaches forms, and calls ONNX's ops in dtypes that ONNX Runtime has kernels for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from opreg.errors import NotFoundError, NotKnownError
from opreg.formats.onnx.types import CODES
from opreg.formats.onnx.writing.opsets import OPSET
from opreg.graph import Node, Tensor, TensorLike
from opreg.registry.binding import flatten_args, map_args
from opreg.registry.ops import builtin_op
from opreg.registry.rules import ONNX_FORMS, Decorator, F, Rule, attach
from opreg.runtime.dispatch import apply
from opreg.schema.dtypes import DType, dtype_name

_COMMON = "float16 float32 float64 int32 int64"
# The ops that lack some of the dtypes that forms give them. ONNX Runtime itself runs a missing float16 as float32.
_KERNELS = {
    "Add Sub Mul Neg MatMul Einsum Relu": _COMMON,
    "Abs Sign Div Mod Less LessOrEqual Greater GreaterOrEqual Max Min": f"{_COMMON} uint64",
    "ArgMax ArgMin ReduceMax ReduceMin TopK": _COMMON,
    "CumSum ReduceMean ReduceProd ReduceSum Range": "float32 float64 int32 int64",
    "Equal": f"{_COMMON} uint64 bool string",
    "Where": f"{_COMMON} string",
    "Pad": f"{_COMMON} uint64 uint8 int8 bool",
    "Unique": "int64 string",
}
_DTYPES = {op: dtypes.split() for ops, dtypes in _KERNELS.items() for op in ops.split()}
_BY_ORDER = ("ArgMax", "ArgMin", "ReduceMax", "ReduceMin", "TopK")
_TOP_BIT = np.iinfo(np.int64).min
_INT32, _INT64, _FLOAT32 = np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.float32)


def form(ops: str) -> Decorator:
    """Attaches a function from a node to its outputs to each op that `ops` names, with spaces between."""

    def register(function: F) -> F:
        def with_dtypes(op: Node) -> object:
            for tensor in op.flat_inputs[: len(op.flat_inputs) - len(op.captures)]:
                if tensor.dtype is None:
                    raise NotKnownError(f"the dtype of {tensor.name!r} must be known")
            return function(op)

        rule: Rule = with_dtypes
        for name in ops.split():
            attach(ONNX_FORMS, "the ONNX form", name, 0, rule, function, False)
        return function

    return register


def formula(ops: str, function: Callable[..., Tensor]) -> None:
    """A form that reads no attr, as a function of the op's inputs."""
    form(ops)(lambda op: function(*op.inputs))


def refuse(reason: str) -> NoReturn:
    raise NotFoundError(reason)


def onnx(name: str, *inputs: TensorLike | None, **attrs: object) -> Tensor:
    """The first output of an ONNX op."""
    return onnx_outputs(name, *inputs, **attrs)[0]


def onnx_outputs(name: str, *inputs: TensorLike | None, **attrs: object) -> list[Tensor]:
    op_def = builtin_op(f"onnx::{name}", OPSET)
    args = [*inputs, *[None] * (len(op_def.inputs) - len(inputs))]
    tied = [position for position, arg in enumerate(op_def.inputs) if arg.type_attr == "T"]
    dtype = next((x.dtype for x in flatten_args([args[i] for i in tied]) if isinstance(x, Tensor)), None)
    if dtype is None or name not in _DTYPES or dtype_name(dtype) in _DTYPES[name]:
        return _flat(apply(op_def, args, attrs))
    wide = _wider(dtype, _DTYPES[name])
    # As int64, the upper half of uint64 would sort first.
    flips = name in _BY_ORDER and dtype == np.uint64

    def widen(x: TensorLike) -> TensorLike:
        if not isinstance(x, Tensor):
            return np.asarray(x, dtype).astype(wide)
        return onnx("BitwiseXor", converted(x, wide), _TOP_BIT) if flips else converted(x, wide)

    def narrow(y: Tensor) -> Tensor:
        return converted(onnx("BitwiseXor", y, _TOP_BIT) if flips else y, dtype)

    for position in tied:
        (args[position],) = map_args(widen, [args[position]])
    outputs = _flat(apply(op_def, args, attrs))
    return [narrow(y) if arg.type_attr == "T" else y for arg, y in zip(op_def.outputs, outputs, strict=False)]


def converted(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else onnx("Cast", x, to=CODES[dtype])


def _wider(dtype: DType, available: Sequence[str]) -> DType:
    if dtype.kind not in "biu":
        return _FLOAT32
    return _INT32 if dtype.itemsize < _INT32.itemsize and "int32" in available else _INT64


def _flat(outputs: Tensor | Sequence[Tensor | None]) -> list[Tensor]:
    return [outputs] if isinstance(outputs, Tensor) else flatten_args(outputs)
