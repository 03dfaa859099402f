"""What one run of a body adds to the gradient of an outer tensor. Where it read a few slices, that stays as small."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import IndexedSlices, Tensor, convert_to_tensor, core_ops
from opreg.ops.array_tools import as_int64, constant_of, sizes_of, with_dims_of
from opreg.ops.control.indexing import single_index
from opreg.ops.types import Gradient

# Under None, one tensor of the outer tensor's shape. Under an axis, int64 indices along it, and one slice for each,
# stacked on a first axis.
Contribution = Mapping[int | None, Sequence[Tensor]]


def contribution(grad: Gradient | None, x: Tensor) -> Contribution:
    """`grad`, which is that of `x`, taken apart where it only scatters slices into zeros."""
    if isinstance(grad, IndexedSlices):
        return {0: [as_int64(grad.indices), grad.values]}
    dense: list[Tensor] = []
    sparse: dict[int, list[tuple[Tensor, Tensor]]] = {}
    for term in () if grad is None else _terms(grad):
        if x.ndim is not None and (found := _gathered(term, x) or _indexed(term, x)) is not None:
            sparse.setdefault(found[0], []).append(found[1:])
        else:
            dense.append(term)
    if grad is not None and not sparse:
        return {None: [grad]}
    parts: dict[int | None, Sequence[Tensor]] = {None: [_total(dense)]} if dense else {}
    for axis, pairs in sparse.items():
        parts[axis] = [same[0] if len(same) == 1 else raw.ConcatV2(same, 0) for same in zip(*pairs, strict=True)]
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


def _other_sizes(x: Tensor, axis: int) -> Tensor:
    sizes = sizes_of(x)
    return raw.ConcatV2([sizes[:axis], sizes[axis + 1 :]], 0)


def _slices_shape(x: Tensor, axis: int, indices: Tensor) -> Tensor:
    return raw.ConcatV2([sizes_of(indices), _other_sizes(x, axis)], 0)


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


def nothing(x: Tensor, axis: int | None) -> list[Tensor]:
    """One entry of the contribution of a body that did not read `x` in that way."""
    if axis is None:
        return [raw.ZerosLike(x)]
    indices = convert_to_tensor(np.zeros(0, np.int64))
    return [indices, raw.Fill(_slices_shape(x, axis, indices), np.zeros((), x.dtype))]


def as_gradient(parts: Contribution, x: Tensor, is_sparse: bool) -> Gradient | None:
    """The gradient of `x`: `IndexedSlices` if it `is_sparse`, which it must be on axis 0 alone."""
    terms = []
    for axis, tensors in parts.items():
        if axis is None:
            terms.append(with_dims_of(tensors[0], x))
            continue
        indices, values = tensors
        values = raw.Reshape(values, _slices_shape(x, axis, indices))  # After no round, only this tells the sizes.
        if is_sparse:
            return IndexedSlices(values, indices, sizes_of(x))
        values = _moved(values, x.ndim or 0, [0], axis) if axis else values
        terms.append(raw.GatherV2Gradient(sizes_of(x), indices, axis, values))
    return _total(terms) if terms else None
