"""What one run of a body adds to the gradient of an outer tensor. Where it read a few slices, that stays as small."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import IndexedSlices, Tensor, convert_to_tensor, core_ops
from opreg.ops.array_tools import as_int64, constant_of, sizes_of, with_dims_of
from opreg.ops.control.indexing import single_index
from opreg.ops.types import Gradient


@attrs.frozen
class Tuples:
    """Indices into the first `length` axes at once, as GatherNd takes them."""

    length: int


# How a body read a tensor: along one axis, at tuples, or whole (None).
Access: TypeAlias = int | Tuples | None
# Under None, one tensor of the outer tensor's shape. Otherwise int64 indices and one slice for each, both stacked on a
# first axis.
Contribution: TypeAlias = Mapping[Access, Sequence[Tensor]]


def contribution(grad: Gradient | None, x: Tensor) -> Contribution:
    """`grad`, which is that of `x`, taken apart where it only scatters slices into zeros."""
    if isinstance(grad, IndexedSlices):
        return {0: [as_int64(grad.indices), grad.values]}
    dense: list[Tensor] = []
    sparse: dict[Access, list[tuple[Tensor, Tensor]]] = {}
    for term in () if grad is None else _terms(grad):
        if x.ndim is not None and (found := _gathered(term, x) or _indexed(term, x) or _picked(term, x)) is not None:
            sparse.setdefault(found[0], []).append(found[1:])
        else:
            dense.append(term)
    if grad is not None and not sparse:
        return {None: [grad]}
    parts: dict[Access, Sequence[Tensor]] = {None: [_total(dense)]} if dense else {}
    for access, pairs in sparse.items():
        parts[access] = [same[0] if len(same) == 1 else raw.ConcatV2(same, 0) for same in zip(*pairs, strict=True)]
    return parts


def _terms(grad: Tensor) -> Iterator[Tensor]:
    pending = [grad]
    for _ in grad.graph.nodes:  # A sum that is used twice is met twice, and that could go on doubling.
        if not pending:
            break
        term = pending.pop()
        if term.op.type == core_ops.ADD_N:
            pending += term.op.inputs[0]
        else:
            yield term
    yield from pending


def _total(terms: Sequence[Tensor]) -> Tensor:
    return terms[0] if len(terms) == 1 else raw.AddN(terms)


def _slices_shape(x: Tensor, access: int | Tuples, indices: Tensor) -> Tensor:
    sizes = sizes_of(x)
    others = [sizes[access.length :]] if isinstance(access, Tuples) else [sizes[:access], sizes[access + 1 :]]
    return raw.ConcatV2([sizes_of(indices)[:1], *others], 0)


def _moved(x: Tensor, rank: int, sources: Sequence[int], start: int) -> Tensor:
    """`x` with the axes `sources` moved to `start`."""
    others = [axis for axis in range(rank) if axis not in sources]
    order = [*others[:start], *sources, *others[start:]]
    return x if order == sorted(order) else raw.Transpose(x, order)


def _gathered(term: Tensor, x: Tensor) -> tuple[int, Tensor, Tensor] | None:
    """The axis, indices and slices of the gradient of a gather."""
    if term.op.type != core_ops.SCATTER_ROWS or term.op.attr("batch_dims") or x.ndim is None:
        return None
    _, indices, axis_tensor, values = term.op.inputs
    if (axis := constant_of(axis_tensor)) is None or indices.ndim is None:
        return None
    axis %= x.ndim
    values = _moved(values, x.ndim - 1 + indices.ndim, range(axis, axis + indices.ndim), 0)
    if indices.ndim != 1:
        indices = raw.Reshape(indices, [raw.Size(indices, out_type="int64")])
        values = raw.Reshape(values, _slices_shape(x, axis, indices))
    return axis, as_int64(indices), values


def _indexed(term: Tensor, x: Tensor) -> tuple[int, Tensor, Tensor] | None:
    """The same for `x[t]`, `x[:, t]` and `x[..., t]`."""
    if term.op.type != "StridedSliceGrad" or (found := single_index(term.op, x)) is None:
        return None
    return found[0], raw.ExpandDims(found[1], 0), raw.ExpandDims(term.op.inputs[4], 0)


def _picked(term: Tensor, x: Tensor) -> tuple[Tuples, Tensor, Tensor] | None:
    """The same for GatherNd."""
    if term.op.type != "ScatterNd":
        return None
    indices, values, _ = term.op.inputs
    if not isinstance(length := indices.shape[-1], int) or length == 0:
        return None
    access, indices = Tuples(length), raw.Reshape(as_int64(indices), [-1, length])
    return access, indices, raw.Reshape(values, _slices_shape(x, access, indices))


def nothing(x: Tensor, access: Access) -> list[Tensor]:
    """One entry of the contribution of a body that did not read `x` in that way."""
    if access is None:
        return [raw.ZerosLike(x)]
    indices = convert_to_tensor(np.zeros((0, access.length) if isinstance(access, Tuples) else 0, np.int64))
    return [indices, raw.Fill(_slices_shape(x, access, indices), np.zeros((), x.dtype))]


def as_gradient(parts: Contribution, x: Tensor, is_sparse: bool) -> Gradient | None:
    """The gradient of `x`: `IndexedSlices` if it `is_sparse`, which it must be on axis 0 alone."""
    terms = []
    for access, tensors in parts.items():
        if access is None:
            terms.append(with_dims_of(tensors[0], x))
            continue
        indices, values = tensors
        values = raw.Reshape(values, _slices_shape(x, access, indices))  # After no round, only this tells the sizes.
        if is_sparse:
            return IndexedSlices(values, indices, sizes_of(x))
        if isinstance(access, Tuples):
            terms.append(raw.ScatterNd(raw.Reshape(indices, [-1, access.length]), values, sizes_of(x)))
        else:
            values = _moved(values, x.ndim or 0, [0], access) if access else values
            terms.append(raw.GatherV2Gradient(sizes_of(x), indices, access, values))
    return _total(terms) if terms else None
