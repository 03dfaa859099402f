"""RaggedGather."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shape_fns.array.gather import require_indices
from opreg.shapes import InferenceContext, Shape


@shape_fn("RaggedGather")
def ragged_gather_shape(c: InferenceContext) -> tuple[list[Shape], Shape]:
    nested = [c.with_rank(splits, 1) for splits in c.input("params_nested_splits")]
    values = c.with_rank_at_least(c.input("params_dense_values"), 1)
    rank = c.attr("OUTPUT_RAGGED_RANK") - len(nested) + 1
    c.require(rank >= 0, f"OUTPUT_RAGGED_RANK must be at least PARAMS_RAGGED_RANK - 1 = {len(nested) - 1}")
    indices = c.with_rank(c.input("indices"), rank)
    for splits in nested:
        c.require(splits[0] >= 1, "row splits have at least one entry")
    require_indices(c, "indices", [nested[0][0] - 1])
    # The number of items at each level of the output. The dims of `indices` are its outer levels.
    counts = [indices[: axis + 1].num_elements() for axis in range(rank)]
    picks = indices.num_elements()
    counts += [c.new_dim("gathered_rows", max=picks * (splits[0] - 1)) for splits in nested[1:]]
    return [Shape([rows + 1]) for rows in counts], [c.new_dim("gathered_values", max=picks * values[0])] + values[1:]
