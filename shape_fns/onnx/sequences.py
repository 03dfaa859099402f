"""Sequences and optionals, which are `variant` scalars whose spec says what they hold."""

from __future__ import annotations

from collections.abc import Callable

import attrs

from opreg.schema.dtypes import VARIANT, DType
from opreg.shape_fns.onnx.common import BOOL, FLOAT32, as_size, data_size, dtype_attr, rule, single, typed
from opreg.shape_fns.onnx.slicing import joined
from opreg.shape_fns.rules.array import expanded, split_by_sizes, with_dim
from opreg.shape_fns.rules.sequences import Items, common_shape, sequence
from opreg.shape_fns.values.tensors import is_data, object_array
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec, all_of, dim_min
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import is_same, wildcard
from opreg.shapes.shape import is_wildcard


def _items(c: InferenceContext) -> Items:
    items = c.specs[0].content
    if not isinstance(items, Items):
        return Items(None, c.new_dim(), Shape(None))
    return attrs.evolve(items, length=c.new_dim()) if is_wildcard(items.length) else items


def _position(c: InferenceContext, items: Items, default: DimLike, past_end: int = 0) -> DimLike | None:
    """The `position` input counted from the front; None if that is not known."""
    position = default if c.input("position") is None else single(c, "position")
    if is_data(position):
        return None
    inside = all_of(position >= -items.length, position < items.length + past_end)
    c.require(inside, f"position {position} must lie in a sequence of {items.length}")
    is_negative = c.prove(position < 0)
    return None if is_negative is None else position + items.length * is_negative


@rule("SequenceEmpty")
def sequence_empty_shape(c: InferenceContext) -> TensorSpec:
    return sequence(Items.of(dtype_attr(c, "dtype", FLOAT32), []))


@rule("SequenceConstruct")
def sequence_construct_shape(c: InferenceContext) -> TensorSpec:
    return sequence(Items.of(c.dtype(0)[0], c.input(0)))


@rule("SequenceInsert")
def sequence_insert_shape(c: InferenceContext) -> TensorSpec:
    items, shape, dtype = _items(c), c.input("tensor"), c.dtype("tensor")
    position = _position(c, items, items.length, past_end=1)
    if items.shapes is not None and isinstance(position, int):
        return sequence(Items.of(dtype, [*items.shapes[:position], shape, *items.shapes[position:]]))
    return sequence(Items(dtype, items.length + 1, common_shape(items.each, shape)))


@rule("SequenceErase")
def sequence_erase_shape(c: InferenceContext) -> TensorSpec:
    items = _items(c)
    position = _position(c, items, -1)
    if items.shapes is not None and isinstance(position, int):
        return sequence(Items.of(items.dtype, items.shapes[:position] + items.shapes[position + 1 :]))
    return sequence(Items(items.dtype, items.length - 1, items.each))


@rule("SequenceAt")
def sequence_at_shape(c: InferenceContext) -> TensorSpec:
    items = _items(c)
    position, shape = _position(c, items, 0), items.each or Shape(None)
    if items.shapes is not None and isinstance(position, int):
        shape = items.shapes[position]
    elif items.cut is not None and position is not None:
        axis, size, chunk = items.cut
        shape = with_dim(shape, axis, c.simplify(dim_min(chunk, size - position * chunk)))
    return typed(shape, items.dtype)


@rule("SequenceLength")
def sequence_length_shape(c: InferenceContext) -> TensorSpec:
    return TensorSpec.of(Shape.of(()), None, object_array([_items(c).length], ()))


@rule("SplitToSequence")
def split_to_sequence_shape(c: InferenceContext) -> TensorSpec:
    shape, dtype, split = c.input(0), c.dtype(0), c.input("split")
    if shape.dims is None:
        return sequence(Items(dtype, wildcard(), shape))
    axis, sizes = c.axis(c.attr("axis"), len(shape)), c.ints("split")
    size, uneven = shape[axis], with_dim(shape, axis, wildcard())
    if split is None:
        each = with_dim(shape, axis, 1) if c.attr("keepdims") else shape[:axis] + shape[axis + 1 :]
        return sequence(Items(dtype, size, each))
    if not c.attr("keepdims") and split.rank in (0, None):
        # The spec ignores keepdims here. ONNX Runtime drops the axis of chunks of 1, and PyTorch's `unbind` needs that.
        if sizes and is_same(sizes[0], 1):
            return sequence(Items(dtype, size, shape[:axis] + shape[axis + 1 :]))
        if not (sizes and c.prove(sizes[0] > 1)):
            uneven = Shape(None)
    if sizes is None:
        return sequence(Items(dtype, wildcard(), uneven))
    sizes = [as_size(c, part, "a size in split") for part in sizes]
    if c.with_rank_at_most(split, 1).rank == 1:
        return sequence(Items.of(dtype, split_by_sizes(c, shape, axis, sizes)))
    (chunk,) = sizes
    c.require(chunk > 0, "split must be positive")
    if uneven.dims is None:
        return sequence(Items(dtype, wildcard(), uneven))
    each = with_dim(shape, axis, chunk) if is_same(size % chunk, 0) else uneven
    return sequence(Items(dtype, (size + chunk - 1) // chunk, each, cut=(axis, size, chunk)))


@rule("ConcatFromSequence")
def concat_from_sequence_shape(c: InferenceContext) -> TensorSpec:
    items, axis, is_new = _items(c), c.attr("axis"), c.attr("new_axis")
    c.require(items.length > 0, "an empty sequence cannot be joined")
    if items.shapes:
        shapes = [c.symbols.declare_wildcards(shape) for shape in items.shapes]
        return typed(joined(c, [expanded(c, s, [axis]) if is_new else s for s in shapes], axis), items.dtype)
    shape = expanded(c, items.each or Shape(None), [axis]) if is_new else items.each or Shape(None)
    if shape.dims is not None:
        axis = c.axis(axis, len(shape))
        total = data_size(c) if is_wildcard(shape[axis]) else items.length * shape[axis]
        shape = with_dim(shape, axis, items.cut[1] if items.cut and items.cut[0] == axis and not is_new else total)
    return typed(shape, items.dtype)


@attrs.frozen(eq=False)
class _Held:
    """The tensor in an optional."""

    shape: Shape
    dtype: DType

    @property
    def symbols(self) -> frozenset[Symbol]:
        return self.shape.symbols

    def map(self, function: Callable[[DimLike], DimLike]) -> _Held:
        return _Held(self.shape.map(function), self.dtype)


@rule("Optional")
def optional_shape(c: InferenceContext) -> TensorSpec:
    spec = c.specs[0] or TensorSpec()
    if spec.dtype is None or spec.dtype == VARIANT:
        return sequence(spec.content if isinstance(spec.content, Items) else None)
    return TensorSpec.of(Shape.of(()), VARIANT, None, _Held(spec.shape, spec.dtype))


@rule("OptionalHasElement")
def optional_has_element_shape(c: InferenceContext) -> TensorSpec:
    return typed([], BOOL)


@rule("OptionalGetElement")
def optional_get_element_shape(c: InferenceContext) -> TensorSpec:
    spec: TensorSpec = c.specs[0]
    if isinstance(spec.content, Items):
        return sequence(spec.content)
    if isinstance(spec.content, _Held):
        return typed(spec.content.shape, spec.content.dtype)
    return TensorSpec() if spec.dtype in (None, VARIANT) else typed(spec.shape, spec.dtype)
