"""Layer normalisations, with the sums and embeddings that come before them."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shape_fns.onnx.common import dtype_attr, expect_single, expect_stretchable, listed, typed
from opreg.shape_fns.onnx.microsoft.common import expect_dims, expect_together, has, rule
from opreg.shapes import InferenceContext, Shape, TensorSpec, any_of, equal


@shape_fn("onnx::SimplifiedLayerNormalization", folds=False)
def simplified_layer_normalization_shape(c: InferenceContext) -> tuple[Shape | TensorSpec | None, ...]:
    x = statistics = c.input("X")
    if x.rank is not None:
        axis = c.axis(c.attr("axis"), len(x))
        statistics = x[:axis] + x[axis:].map(lambda _: 1)
    expect_stretchable(c, "scale", x)
    return listed(c, x, typed(statistics, dtype_attr(c, "stash_type")))


@rule("SkipLayerNormalization SkipSimplifiedLayerNormalization")
def skip_layer_normalization_shape(c: InferenceContext) -> tuple[Shape | None, ...]:
    x, skip = (c.with_rank_at_most(c.with_rank_at_least(c.input(name), 2), 3) for name in ("input", "skip"))
    if x.rank is None:
        return listed(c, x, x, x, x)
    if skip.rank is not None:
        c.require(len(skip) <= len(x), f"skip has the shape {skip}, of a higher rank than the input {x}")
        x = x[:-2] + c.merge(x[-2:], skip[-2:], "the last two dims of the input and of skip")
        expect_stretchable(c, "skip", x)
    for name in ("gamma", "beta", "bias"):
        expect_dims(c, name, hidden=x[-1])
    return listed(c, x, x[:-1] + [1], x[:-1] + [1], x)


@rule("EmbedLayerNormalization QEmbedLayerNormalization")
def embed_layer_normalization_shape(c: InferenceContext) -> tuple[Shape | None, ...]:
    (batch, length), hidden = c.with_rank(c.input("input_ids"), 2), c.with_rank(c.input("word_embedding"), 2)[1]
    positions = c.with_rank(c.input("position_embedding"), 2)[0]
    expect_dims(c, "position_embedding", positions=positions, hidden=hidden)
    parameters = [arg.name for arg in c.op_def.inputs if arg.name.endswith(("_scale", "_zero_point"))]
    if expect_together(c, "segment_ids", "segment_embedding", *(n for n in parameters if n.startswith("segment"))):
        expect_dims(c, "segment_embedding", segments=c.with_rank(c.input("segment_embedding"), 2)[0], hidden=hidden)
    for name in parameters:
        expect_single(c, name)
    for name in ("gamma", "beta"):
        expect_dims(c, name, hidden=hidden)
    for name in ("segment_ids", "mask"):
        expect_dims(c, name, batch=batch, length=length)
    if has(c, "position_ids"):
        rows = c.with_rank(c.input("position_ids"), 2)[0]
        c.require(any_of(equal(rows, 1), equal(rows, batch)), f"position_ids must have 1 or {batch} rows, got {rows}")
        expect_dims(c, "position_ids", batch=rows, length=length)
    else:
        c.require(length <= positions, f"there are embeddings for {positions} positions, but {length} tokens")
    return listed(c, Shape([batch, length, hidden]), Shape([batch]), Shape([batch, length, hidden]))
