"""What the rules of `ai.onnx.ml` share."""

from __future__ import annotations

from functools import partial

from opreg.shape_fns.onnx import common
from opreg.shapes import DimLike, InferenceContext

rule = partial(common.rule, domain="ai.onnx.ml")


def samples_and_features(c: InferenceContext) -> tuple[DimLike, DimLike]:
    """The sizes of the first input, of which a vector is one sample."""
    x = c.with_rank_at_most(c.with_rank_at_least(c.input(0), 1), 2)
    if x.rank is None:
        return c.new_dim(), c.new_dim()
    return x[0] if x.rank == 2 else 1, x[-1]
