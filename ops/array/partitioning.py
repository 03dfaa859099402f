"""Dealing slices out to several tensors, and merging them again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import overload

from opreg import builtin_ops as raw
from opreg.graph import Dense, Node, Tensor, TensorLike
from opreg.ops.array_tools import sizes_of, with_dims_of
from opreg.ops.dispatch import Ragged, dispatchable
from opreg.ops.types import Gradients, Operand, RaggedOrDense
from opreg.registry import declare_op, gradient

__all__ = ["dynamic_partition", "dynamic_stitch"]

declare_op(
    "DynamicPartition",
    ["data: T", "partitions: int32  # Of the leading dims of `data`, each in [0, num_partitions)."],
    ["outputs: num_partitions * T"],
    ["num_partitions: int >= 1", "T: type"],
    doc="Output i holds the slices of `data` whose entry in `partitions` is i, in order.",
)
declare_op(
    "DynamicStitch",
    ["indices: N * int32", "data: N * T  # Each starts with the dims of its indices."],
    ["merged: T"],
    ["N: int >= 1", "T: type"],
    doc="`merged[indices[m][i]] = data[m][i]`. The last write to a row wins, and a row that gets none is zero.",
)


def _numbered(x: TensorLike, start: TensorLike = 0) -> Dense:
    """Consecutive int32 numbers in the shape of `x`."""
    return raw.Reshape(raw.Range(0, raw.Size(x), 1) + start, sizes_of(x))


@gradient("DynamicPartition")
def dynamic_partition_grad(op: Node, grads: list[Tensor]) -> Gradients:
    data, partitions = op.inputs
    origins = raw.DynamicPartition(_numbered(partitions), partitions, num_partitions=len(grads))
    return raw.Reshape(raw.DynamicStitch(origins, grads), sizes_of(data)), None


@gradient("DynamicStitch")
def dynamic_stitch_grad(op: Node, grad: Tensor) -> Gradients:
    """A slice that was overwritten gets zero."""
    indices, data = op.inputs
    writes = []
    count: int | Tensor = 0
    for rows in indices:
        writes.append(_numbered(rows, count))
        count = count + raw.Size(rows)
    last_write = raw.DynamicStitch(indices, writes)
    zeros = raw.Fill(raw.ConcatV2([[1], sizes_of(grad)[1:]], 0), 0, T=grad.dtype)
    padded = raw.ConcatV2([zeros, grad], 0)
    sources = [
        raw.SelectV2(raw.Equal(raw.GatherV2(last_write, rows, 0), own), rows + 1, 0)
        for rows, own in zip(indices, writes, strict=True)
    ]
    return None, [with_dims_of(raw.GatherV2(padded, rows, 0), x) for rows, x in zip(sources, data, strict=True)]


@overload
def dynamic_partition(
    data: Ragged, partitions: Operand, num_partitions: int, name: str | None = None
) -> list[RaggedOrDense]: ...
@overload
def dynamic_partition(
    data: TensorLike, partitions: Ragged, num_partitions: int, name: str | None = None
) -> list[RaggedOrDense]: ...
@overload
def dynamic_partition(
    data: TensorLike, partitions: TensorLike, num_partitions: int, name: str | None = None
) -> list[Dense]: ...
@dispatchable
def dynamic_partition(
    data: TensorLike, partitions: TensorLike, num_partitions: int, name: str | None = None
) -> list[Dense]:
    """A list whose entry i holds the slices of `data` for which `partitions` is i."""
    return raw.DynamicPartition(data, partitions, num_partitions=num_partitions, name=name)


def dynamic_stitch(indices: Sequence[TensorLike], data: Sequence[TensorLike], name: str | None = None) -> Dense:
    """One tensor with `data[m][i]` as its row `indices[m][i]`. The last write to a row wins."""
    return raw.DynamicStitch(indices, data, name=name)
