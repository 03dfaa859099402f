"""Products along the rows of ragged tensors, and of matrices that differ in size."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shape_fns.ragged.row_partitions import count_rows
from opreg.shapes import InferenceContext, Shape


@shape_fn("RaggedMatMul")
def ragged_matmul_shape(c: InferenceContext) -> Shape:
    _, _, rows, depths, columns = (c.with_rank(c.input(position), 1) for position in range(5))
    c.merge(c.merge(rows, depths, "rows and depths"), columns, "rows and columns")
    return Shape([c.new_dim("nvals")])


@shape_fn("RaggedDiscountedCumsum")
def ragged_discounted_cumsum_shape(c: InferenceContext) -> Shape:
    count_rows(c, c.input("row_splits"))
    return c.with_rank_at_least(c.merge(c.input("values"), c.input("factors"), "values and factors"), 1)
