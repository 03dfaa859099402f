"""Writes slices into a tensor at tuples of indices: the reverse of GatherNd."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Dense, Node, Tensor, TensorLike
from opreg.ops.array.gather import shape64
from opreg.ops.types import Gradients
from opreg.registry import declare_op, gradient

__all__ = ["scatter_nd", "tensor_scatter_nd_add", "tensor_scatter_nd_sub", "tensor_scatter_nd_update"]

_INDICES = "indices: Tindices  # Tuples along the last axis."
_UPDATES = "updates: T  # One slice per tuple."
_POLICY = "bad_indices_policy: {'', 'DEFAULT', 'ERROR'} = ''"

declare_op(
    "ScatterNd",
    [_INDICES, _UPDATES, "shape: Tindices"],
    ["output: T"],
    ["T: {numbertype, bool}", "Tindices: {int16, int32, int64}", _POLICY],
    doc="Zeros of `shape`, with each slice of `updates` added at its tuple. Repeats add up.",
)
for _op, _types, _doc in (
    ("TensorScatterAdd", "{numbertype, bool}", "added at its tuple. Repeats add up."),
    ("TensorScatterSub", "numbertype", "subtracted at its tuple. Repeats add up."),
    ("TensorScatterUpdate", "type", "written at its tuple. Of repeats, the last wins."),
):
    declare_op(
        _op,
        ["tensor: T", _INDICES, _UPDATES],
        ["output: T"],
        [f"T: {_types}", "Tindices: {int16, int32, int64, uint16}", _POLICY],
        doc=f"A copy of `tensor`, with each slice of `updates` {_doc}",
    )


def _pick(tensor: TensorLike, indices: TensorLike) -> Dense:
    return raw.GatherNd(tensor, raw.Cast(indices, DstT="int64"))


@gradient("ScatterNd")
def scatter_nd_grad(op: Node, grad: Tensor) -> Gradients:
    return None, _pick(grad, op.inputs[0]), None


@gradient("TensorScatterAdd")
def tensor_scatter_add_grad(op: Node, grad: Tensor) -> Gradients:
    return grad, None, _pick(grad, op.inputs[1])


@gradient("TensorScatterSub")
def tensor_scatter_sub_grad(op: Node, grad: Tensor) -> Gradients:
    return grad, None, -_pick(grad, op.inputs[1])


@gradient("TensorScatterUpdate")
def tensor_scatter_update_grad(op: Node, grad: Tensor) -> Gradients:
    tensor, indices, updates = op.inputs
    # Scattering each element's own number shows which ones a later write replaced.
    numbers = raw.Reshape(raw.Range(0, raw.Size(updates, out_type="int64"), 1), shape64(updates))
    winners = raw.TensorScatterUpdate(raw.Fill(shape64(tensor), np.int64(0)), indices, numbers)
    d_updates = raw.SelectV2(raw.Equal(_pick(winners, indices), numbers), _pick(grad, indices), 0)
    return raw.TensorScatterUpdate(grad, indices, raw.ZerosLike(updates)), None, d_updates


def scatter_nd(indices: TensorLike, updates: TensorLike, shape: TensorLike, name: str | None = None) -> Dense:
    """Zeros of `shape`, with `updates[i]` added at the tuple `indices[i]`."""
    return raw.ScatterNd(indices, updates, shape, name=name)


def tensor_scatter_nd_add(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Dense:
    """A copy of `tensor`, with `updates[i]` added at the tuple `indices[i]`."""
    return raw.TensorScatterAdd(tensor, indices, updates, name=name)


def tensor_scatter_nd_sub(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Dense:
    """A copy of `tensor`, with `updates[i]` subtracted at the tuple `indices[i]`."""
    return raw.TensorScatterSub(tensor, indices, updates, name=name)


def tensor_scatter_nd_update(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Dense:
    """A copy of `tensor`, with `updates[i]` written at the tuple `indices[i]`. Of repeats, the last wins."""
    return raw.TensorScatterUpdate(tensor, indices, updates, name=name)
