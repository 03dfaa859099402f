"""`ragged.constant`: nested lists as a ragged tensor."""

from __future__ import annotations

from collections.abc import Sequence

from opreg import graph
from opreg.graph import DTypeLike, TensorLike
from opreg.ops.ragged.assembly import nest
from opreg.ops.ragged.naming import takes_name
from opreg.ops.ragged.nested_lists import read_lists
from opreg.ops.ragged.sizes import INT64, index_dtype
from opreg.ops.ragged.tensor import RaggedTensor


@takes_name
def constant(
    pylist: TensorLike,
    dtype: DTypeLike = None,
    ragged_rank: int | None = None,
    inner_shape: Sequence[int | None] | None = None,
    name: str | None = None,
    row_splits_dtype: DTypeLike = INT64,
) -> RaggedTensor:
    """A ragged tensor from nested lists or arrays. With no ragged dim, the result is dense.

    Every axis after the first is ragged, unless `ragged_rank` or `inner_shape`, the shape of one value, says less.
    """
    nested, flat = read_lists(pylist, dtype, ragged_rank, inner_shape, index_dtype(row_splits_dtype))
    return nest(nested, graph.convert_to_tensor(flat))
