"""Random tensors, stateful and stateless."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape, any_of, equal


def _check_seed(c: InferenceContext) -> None:
    if not c.op_def.stateful:
        c.merge(c.input("seed"), [2], "the shape of seed and [2]")


def random_shape(c: InferenceContext) -> Shape:
    _check_seed(c)
    for bound in {"minval", "maxval"} & c.op_def.input_index.keys():
        c.with_rank(c.input(bound), 0)
    return c.as_shape("shape")


for _op in ("RandomUniform", "RandomUniformInt", "TruncatedNormal"):
    shape_fn(_op)(shape_fn(f"Stateless{_op}")(random_shape))
shape_fn("RandomStandardNormal")(shape_fn("StatelessRandomNormal")(random_shape))


@shape_fn("Multinomial")
@shape_fn("StatelessMultinomial")
def multinomial_shape(c: InferenceContext) -> Shape:
    _check_seed(c)
    (rows, classes), count = c.with_rank(c.input("logits"), 2), c.scalar("num_samples")
    c.require(count >= 0, f"num_samples cannot be negative, got {count}")
    c.require(any_of(classes > 0, equal(rows, 0)), "logits must have at least one class")
    return Shape([rows, count])


@shape_fn("RandomShuffle")
@shape_fn("StatelessRandomShuffle")
def shuffle_shape(c: InferenceContext) -> Shape:
    _check_seed(c)
    shape: Shape = c.input("value")
    return shape
