"""Ranges, padding and reductions on flat values and row splits."""

from __future__ import annotations

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.registry import shape_fn
from opreg.shape_fns.ragged.row_partitions import count_rows, count_values
from opreg.shapes import DimLike, InferenceContext, Shape, any_of, equal, prove


@shape_fn("RaggedRange")
def ragged_range_shape(c: InferenceContext) -> list[Shape]:
    shapes = [c.with_rank_at_most(c.input(name), 1) for name in ("starts", "limits", "deltas")]
    lengths = [shape[0] for shape in shapes if shape.rank == 1]
    nrows = lengths[0] if lengths else 1 if all(shape.rank == 0 for shape in shapes) else c.new_dim()
    for length in lengths:
        nrows = c.merge(nrows, length, "the lengths of starts, limits and deltas")
    return [Shape([nrows + 1]), Shape([c.new_dim("nvals")])]


def _outer_rows(c: InferenceContext) -> tuple[DimLike | None, int]:
    """The number of rows, if it is known, and of partitions."""
    kinds, shapes = c.attr("row_partition_types"), c.input("row_partition_tensors")
    has_size = kinds[:1] == ["FIRST_DIM_SIZE"]
    levels = kinds[has_size:]
    if set(levels) - {"ROW_SPLITS", "VALUE_ROWIDS"} or levels[:1] != ["VALUE_ROWIDS" if has_size else "ROW_SPLITS"]:
        raise InvalidArgumentError(
            "row_partition_types must start with ROW_SPLITS, or with FIRST_DIM_SIZE and VALUE_ROWIDS, "
            f"and go on with ROW_SPLITS or VALUE_ROWIDS; got {kinds}"
        )
    c.require(len(kinds) == len(shapes), f"there are {len(kinds)} row_partition_types for {len(shapes)} tensors")
    for kind, shape in zip(kinds, shapes, strict=True):
        if kind == "ROW_SPLITS":
            count_rows(c, shape)
        else:
            c.with_rank(shape, int(kind == "VALUE_ROWIDS"))
    return None if has_size else count_rows(c, shapes[0]), len(levels)


@shape_fn("RaggedTensorToTensor")
def ragged_tensor_to_tensor_shape(c: InferenceContext) -> Shape:
    nrows, depth = _outer_rows(c)
    values, default = c.with_rank_at_least(c.input("values"), 1), c.input("default_value")
    shape, sizes = c.with_rank_at_most(c.input("shape"), 1), c.ints("shape")
    if shape.rank == 0:
        c.require(equal(sizes[0], -1), "a scalar shape must be -1")
        sizes = None if values.rank is None else [-1] * (depth + values.rank)
    elif sizes is not None:
        c.require(len(sizes) > depth, f"shape must have more than {depth} entries, got {len(sizes)}")
        rank = len(sizes) if values.rank is None else depth + values.rank
        c.require(len(sizes) == rank, f"the ragged tensor has rank {rank}, but shape has {len(sizes)} entries")
        values = c.with_rank(values, rank - depth)
    if values.rank is None:
        return Shape(None)
    if default.rank is not None:
        reason = f"default_value has the shape {default}, which does not broadcast to that of one value, {values[1:]}"
        c.require(default.rank < values.rank, reason)
        for own, size in zip(default[::-1], values[::-1], strict=False):
            c.require(any_of(equal(own, 1), equal(own, size)), reason)
    if sizes is None:
        return Shape.unknown(depth + 1) + values[1:]
    for size, own in zip(sizes[depth + 1 :], values[1:], strict=True):
        reason = f"only ragged axes and the first can be resized, but shape is {sizes} and one value has {values[1:]}"
        c.require(any_of(equal(size, -1), equal(size, own)), reason)

    def settle(size: DimLike, smallest: DimLike | None, name: str) -> DimLike:
        c.require(size >= -1, f"shape holds sizes or -1, got {sizes}")
        if prove(size >= 0):
            return size
        return smallest if smallest is not None and prove(size < 0) else c.new_dim(name)

    outer = Shape(map(settle, sizes, [nrows, *[None] * depth], ["nrows", *["width"] * depth]))
    return outer + [
        size if isinstance(size, int) and size >= 0 else own
        for size, own in zip(sizes[depth + 1 :], values[1:], strict=True)
    ]


@shape_fn("TensorToRagged")
def tensor_to_ragged_shape(c: InferenceContext) -> Shape:
    padded: Shape = c.with_rank_at_least(c.input("padded"), 2)
    c.merge(padded[0], count_rows(c, c.input("row_splits")), "the numbers of rows")
    return [count_values(c, "row_splits")] + padded[2:]


@shape_fn("RaggedTensorToSparse")
def ragged_tensor_to_sparse_shape(c: InferenceContext) -> list[Shape]:
    values = c.with_rank_at_least(c.input("rt_dense_values"), 1)
    for splits in c.input("rt_nested_splits"):
        count_rows(c, splits)
    size, rank = values.num_elements(), c.new_dim() if values.rank is None else c.attr("RAGGED_RANK") + values.rank
    return [Shape([size, rank]), Shape([size]), Shape([rank])]


@shape_fn("RaggedReduce")
@shape_fn("GatherReduce")
def ragged_reduce_shape(c: InferenceContext) -> Shape:
    dtype, reduction = c.dtype(0), c.attr("reduction")
    if dtype is not None and dtype.kind in {"mean": "iu", "min": "c", "max": "c"}.get(reduction, ""):
        raise DTypeError(f"rows of {dtype} have no {reduction}")
    if c.op_def.name == "GatherReduce":
        c.with_rank(c.input("indices"), 1)
    return [count_rows(c, c.input("row_splits"))] + c.with_rank_at_least(c.input(0), 1)[1:]


@shape_fn("RaggedCumsum")
@shape_fn("RaggedCumprod")
def ragged_cumsum_shape(c: InferenceContext) -> Shape:
    count_rows(c, c.input("row_splits"))
    return c.with_rank_at_least(c.input("values"), 1)
