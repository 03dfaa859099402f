"""Gathers and scatters. Negative indices count from the end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opreg.errors import OutOfRangeError
from opreg.schema.arrays import Array
from opreg.shape_fns.onnx.common import expect, rule
from opreg.shape_fns.values.contents import Span
from opreg.shape_fns.values.tensors import is_data, moved, sizes_of
from opreg.shapes import Dim, DimLike, InferenceContext, Shape, TensorSpec, all_of, any_of, equal
from opreg.shapes.spec import is_small


def require_indices(c: InferenceContext, sizes: Sequence[DimLike], name: str = "indices") -> None:
    """Demands that what is known of the indices lies inside `sizes`, which has one size per column."""
    spec, indices = c.specs[c.op_def.input_index[name]], c.hint(name)
    if indices is not None and indices.size and spec.is_constant:
        for column, size in zip(indices.reshape(-1, len(sizes)).T, sizes, strict=True):
            worst = max(int(column.min()), int(column.max()), key=lambda index: index if index >= 0 else ~index)
            reason = f"{name} holds {worst}, which must be in [{-size}, {size})"
            if (fits := size > max(worst, ~worst)) is False:
                c.foresee(reason)
            else:
                c.require(fits, reason, OutOfRangeError)
    elif len(sizes) == 1 and c.is_check:
        (size,) = sizes
        spans = [Span(x, x) for x in indices.flat] if indices is not None else [spec.content]
        is_empty = any_of(*(equal(dim, 0) for dim in spec.shape.dims or ()))
        for span in spans if spec.shape.dims is not None else ():
            if isinstance(span, Span) and not (is_data(span.least) or is_data(span.most)):
                fits = all_of(*(any_of(is_empty, bound) for bound in (span.most < size, span.least >= -size)))
                c.require(fits, f"{name} reaches {span.most}, and the axis has size {size}", OutOfRangeError)


def _picked(c: InferenceContext, shape: Shape, pick: Callable[[Array, Array], Array]) -> TensorSpec:
    """The output of a gather, with the value `pick(data, indices)` where the indices are constants."""
    data, indices = c.specs
    value = moved(c, shape, lambda x: pick(x, indices.value), data) if indices.is_constant else None
    return TensorSpec.of(shape, None, value)


@rule("Gather")
def gather_shape(c: InferenceContext) -> TensorSpec:
    data, indices = c.specs
    shape = c.with_rank_at_least(data.shape, 1)
    if shape.dims is None:
        return TensorSpec()
    axis = c.axis(c.attr("axis"), len(shape))
    require_indices(c, [shape[axis]])
    shape = shape[:axis] + indices.shape + shape[axis + 1 :]
    return _picked(c, shape, lambda x, at: np.take(x, at.ravel(), axis).reshape(sizes_of(shape)))


def _elements_shape(c: InferenceContext) -> Shape:
    """The shape of the indices of GatherElements or ScatterElements, checked against the data's."""
    data, indices = c.with_rank_at_least(c.input("data"), 1), c.input("indices")
    if data.dims is None:
        return Shape.of(indices.dims)
    indices, axis = c.with_rank(indices, len(data)), c.axis(c.attr("axis"), len(data))
    for other, (size, limit) in enumerate(zip(indices, data, strict=True)):
        if other != axis:
            c.require(size <= limit, f"indices {indices} must not exceed data {data} on axis {other}")
    require_indices(c, [data[axis]])
    return indices


@rule("GatherElements")
def gather_elements_shape(c: InferenceContext) -> TensorSpec:
    def pick(x: Array, indices: Array) -> Array:
        positions = list(np.indices(indices.shape))
        positions[c.attr("axis")] = indices
        picked: Array = x[tuple(positions)]
        return picked

    return _picked(c, _elements_shape(c), pick)


@rule("Scatter ScatterElements")
def scatter_elements_shape(c: InferenceContext) -> Any:
    expect(c, "updates", _elements_shape(c))
    return c.input("data")


def _slices_shape(c: InferenceContext, batch_dims: int) -> Shape:
    """`indices[:-1] + data[batch_dims + depth:]`, where `depth` is the length of the index tuples."""
    c.require(batch_dims >= 0, "batch_dims cannot be negative")
    data, indices = (c.with_rank_at_least(c.input(name), batch_dims + 1) for name in ("data", "indices"))
    if data.dims is None or indices.dims is None:
        return Shape(None)
    depth = indices[-1]
    c.require(batch_dims + depth <= len(data), f"indices has tuples of length {depth}, too many for data {data}")
    if isinstance(depth, Dim):
        return Shape(None)
    batch = c.merge(data[:batch_dims], indices[:batch_dims], "the batch dims")
    if depth:
        require_indices(c, list(data[batch_dims : batch_dims + depth]))
    return batch + indices[batch_dims:-1] + data[batch_dims + depth :]


@rule("GatherND")
def gather_nd_shape(c: InferenceContext) -> TensorSpec:
    batch_dims = c.attr("batch_dims", 0)
    shape = _slices_shape(c, batch_dims)

    def pick(x: Array, indices: Array) -> Array:
        rows = [x[(*at[:batch_dims], *indices[at], ...)] for at in np.ndindex(indices.shape[:-1])]
        return np.stack(rows).reshape(sizes_of(shape)) if rows else np.empty(sizes_of(shape), x.dtype)

    return _picked(c, shape, pick)


@rule("ScatterND")
def scatter_nd_shape(c: InferenceContext) -> TensorSpec:
    expect(c, "updates", _slices_shape(c, 0))
    data, indices, updates = c.specs[0].value, c.hint("indices"), c.specs[2].value
    can_place = (
        indices is not None and c.specs[1].is_constant and c.attr("reduction", "none") == "none" and not c.data_errors
    )
    if data is None or updates is None or not can_place or not is_small(c.input("data")) or not indices.shape[-1]:
        return TensorSpec.of(c.input("data"), None)
    value = data.astype(np.result_type(data, updates))  # Exporters write `sizes[i] = n` this way.
    value[tuple(np.moveaxis(indices[None], -1, 0))] = updates[None]
    return TensorSpec.of(c.input("data"), None, value)


@rule("TensorScatter")
def tensor_scatter_shape(c: InferenceContext) -> Shape:
    cache: Shape = c.with_rank_at_least(c.input("past_cache"), 2)
    if cache.dims is not None:
        axis, update = c.axis(c.attr("axis"), len(cache)), c.with_rank(c.input("update"), len(cache))
        expect(c, "update", cache[:axis] + [update[axis]] + cache[axis + 1 :])
        c.require(update[axis] <= cache[axis], f"update {update} must fit into the cache {cache}")
        expect(c, "write_indices", cache[:1])
    return cache
