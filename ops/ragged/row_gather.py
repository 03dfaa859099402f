"""RaggedGather: picks rows of a ragged tensor, given as its splits and flat values."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import IndexedSlices, Node, Tensor
from opreg.ops.array.gather import shape64
from opreg.ops.types import Gradients
from opreg.registry import declare_op, gradient

declare_op(
    "RaggedGather",
    [
        "params_nested_splits: PARAMS_RAGGED_RANK * Tsplits  # The row splits, outermost first.",
        "params_dense_values: Tvalues  # The flat values.",
        "indices: Tindices  # Of rank OUTPUT_RAGGED_RANK - PARAMS_RAGGED_RANK + 1.",
    ],
    ["output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits", "output_dense_values: Tvalues"],
    [
        "Tvalues: type",
        "Tindices: {int32, int64}",
        "Tsplits: {int32, int64} = DT_INT64",
        "PARAMS_RAGGED_RANK: int >= 1",
        "OUTPUT_RAGGED_RANK: int >= 0",
    ],
    doc="""Picks rows of a ragged tensor: `output[i...] = params[indices[i...]]`.

    It checks the indices, the ends of the splits, and the rows that it reads, so its cost follows the output.
    """,
)


@gradient("RaggedGather")
def ragged_gather_grad(op: Node, _: Tensor, grad: Tensor) -> Gradients:
    nested_splits, values, indices = op.inputs
    starts = raw.Reshape(raw.Cast(indices, DstT="int64"), [-1])
    limits = starts + 1
    # The values under a row are one run at every level.
    for splits in nested_splits:
        starts, limits = raw.Gather(splits, starts), raw.Gather(splits, limits)
    positions = raw.CheckCount(raw.RaggedRange(starts, limits, 1)[1], shape64(grad)[0])
    return None, IndexedSlices(grad, positions, shape64(values)), None
