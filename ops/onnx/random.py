"""Random tensors, and Dropout. The spec leaves the generator open, so a seed gives other draws than elsewhere."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import NotFoundError
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import (
    FLOAT32,
    FLOAT64,
    INT64,
    cast,
    computes,
    decomposes,
    dtype_of,
    optional_input,
    scalar,
    shape_of,
    widened,
)
from opreg.registry import gradient
from opreg.schema.dtypes import DType

_DEFAULT_RATIO = 0.5


def _seeds(op: Node) -> tuple[int, int]:
    """Each seed, 0 too, picks a stream of its own."""
    seed = op.attrs.get("seed")
    return (0, 0) if seed is None else (int(np.float64(seed).view(INT64)), 1)


def _draw(op: Node, primitive: str) -> Tensor:
    """Numbers in the shape of the input or of the attr, in at least float32."""
    shape = shape_of(op.inputs[0]) if op.inputs else np.array(op.attr("shape"), INT64)
    dtype = FLOAT64 if any(x.dtype == FLOAT64 for x in (*op.flat_inputs, op.outputs[0])) else FLOAT32
    seed, seed2 = _seeds(op)
    numbers: Tensor = getattr(raw, primitive)(shape, dtype=dtype, seed=seed, seed2=seed2)
    return numbers


@computes("RandomNormal RandomNormalLike")
def random_normal(op: Node) -> Tensor:
    return raw.AddV2(_draw(op, "RandomStandardNormal") * op.attr("scale"), op.attr("mean"))


@computes("RandomUniform RandomUniformLike")
def random_uniform(op: Node) -> Tensor:
    low, high = op.attr("low"), op.attr("high")
    return raw.AddV2(_draw(op, "RandomUniform") * (high - low), low)


@computes("Bernoulli")
def bernoulli(op: Node) -> Tensor:
    draws = _draw(op, "RandomUniform")
    return raw.Less(draws, cast(op.inputs[0], dtype_of(draws)))


@computes("Multinomial")
def multinomial(op: Node) -> Tensor:
    seed, seed2 = _seeds(op)
    return raw.Multinomial(op.inputs[0], op.attr("sample_size"), seed=seed, seed2=seed2)


def _may_train(op: Node) -> bool:
    mode = optional_input(op, "training_mode")
    return mode is not None and not (mode.spec.is_constant and not np.any(mode.spec.value))


def _ratio(op: Node, dtype: DType) -> Tensor:
    """The share that is dropped: 0 unless the node trains."""
    _, given, mode = op.inputs
    ratio = raw.SelectV2(scalar(mode), _DEFAULT_RATIO if given is None else cast(scalar(given), dtype), 0, T=dtype)
    return raw.Guard(ratio, (ratio >= 0) & (ratio < 1), message="ratio must be in [0, 1)")


def _dropped(op: Node, x: Tensor, mask: Tensor) -> Tensor:
    wide = widened(x)
    return cast(raw.SelectV2(mask, wide / (1 - _ratio(op, dtype_of(wide))), 0), dtype_of(x))


@decomposes("Dropout")
def dropout(op: Node) -> tuple[Tensor, Tensor | None]:
    x, mask = op.inputs[0], op.outputs[1]
    if not _may_train(op):
        return x, None if mask is None else raw.Fill(shape_of(x), np.ones((), mask.dtype))
    draws = _draw(op, "RandomUniform")
    mask = raw.GreaterEqual(draws, _ratio(op, dtype_of(draws)))
    return _dropped(op, x, mask), mask


@gradient("onnx::Dropout")
def dropout_grad(op: Node, grad: Tensor, _: Tensor | None) -> list[Tensor | None]:
    """The draws cannot be made again, so a node that trains must give its mask."""
    if _may_train(op):
        if op.outputs[1] is None:
            raise op.locate(NotFoundError("a Dropout that may be training has a gradient only if it lists its mask"))
        grad = _dropped(op, grad, op.outputs[1])
    return [grad, *[None for _ in op.inputs[1:]]]
