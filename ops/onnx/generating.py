"""Ops that make a tensor from sizes."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.graph import Node, Tensor, TensorLike
from opreg.ops.onnx.common import (
    FLOAT32,
    FLOAT64,
    INT64,
    Size,
    arange,
    cast,
    computes,
    decomposes,
    dtype_of,
    is_integer,
    is_proven,
    larger,
    reshape,
    scalar,
    single,
    smaller,
)
from opreg.ops.onnx.shaping import as_vector
from opreg.ops.onnx.slicing import diagonal_numbers
from opreg.schema.arrays import as_array

_CONSTANT_DTYPES = {"int": INT64, "float": FLOAT32, "string": np.dtype(object)}


@decomposes("Constant")
def constant(op: Node) -> TensorLike:
    """A file's constants are read as `Const`, so this serves calls from Python."""
    given = {name: value for name, value in op.attrs.items() if value is not None}
    if len(given) != 1:
        raise InvalidArgumentError(f"a Constant needs one value, got {list(given)}")
    ((name, value),) = given.items()
    return as_array(value, _CONSTANT_DTYPES.get(name.removeprefix("value_").removesuffix("s")))


@decomposes("ConstantOfShape")
def constant_of_shape(op: Node) -> Tensor:
    value = op.attr("value")
    return raw.Fill(as_vector(op.inputs[0]), np.zeros((), FLOAT32) if value is None else value.reshape(()))


@computes("Range")
def range_(op: Node) -> Tensor:
    return _integer_range(*op.inputs) if is_integer(op.inputs[0]) else _float_range(*map(scalar, op.inputs))


def _integer_range(*bounds: Tensor) -> Tensor:
    """A range that leads away from its limit is empty, where the primitive would refuse it."""
    start, limit, delta = map(single, bounds)
    if is_proven(delta > 0):
        limit = larger(limit, start)
    elif is_proven(delta < 0):
        limit = smaller(limit, start)
    else:
        is_rising = raw.Greater(delta, 0, T=INT64)
        limit = raw.SelectV2(is_rising, larger(limit, start), smaller(limit, start), T=INT64)
    return raw.Range(start, limit, delta, Tidx=INT64)


def _float_range(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    """As in ONNX Runtime, the span is rounded to the op's dtype, and the quotient is not."""
    steps = raw.Ceil(cast(limit - start, FLOAT64) / cast(delta, FLOAT64))
    count = cast(raw.Maximum(steps, 0), INT64)
    return raw.AddV2(start, cast(arange(0, count), dtype_of(start)) * delta)


@decomposes("OneHot")
def one_hot(op: Node) -> Tensor:
    indices, depth, values = op.inputs
    indices, count = cast(indices, INT64), single(depth)
    off, on = raw.Unpack(reshape(values, [2]), num=2)
    from_front = raw.SelectV2(indices < 0, indices + count, indices)
    return raw.OneHot(from_front, _as_int32(count), on, off, axis=op.attr("axis") % (len(indices.shape) + 1))


def _as_int32(size: Size) -> Size:
    return cast(size, np.dtype("int32")) if isinstance(size, Tensor) else size


@decomposes("EyeLike")
def eye_like(op: Node) -> Tensor:
    return cast(raw.Equal(diagonal_numbers(op.inputs[0]), op.attr("k")), dtype_of(op.outputs[0]))
