"""Running sums of numbers that are held as logarithms."""

from __future__ import annotations

import math

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.registry import declare_op, gradient

declare_op(
    "CumulativeLogsumexp",
    ["x: T", "axis: Tidx"],
    ["out: T"],
    [
        "exclusive: bool = false  # Leaves each element out of its own sum, so the first is -inf.",
        "reverse: bool = false",
        "T: {half, float, double}",
        "Tidx: {int32, int64} = DT_INT32",
    ],
    doc="`log(cumsum(exp(x), axis))`, without overflow.",
)


@gradient("CumulativeLogsumexp")
def cumulative_logsumexp_grad(op: Node, grad: Tensor) -> tuple[Tensor, None]:
    """Each running total is made of its newest element's share, and the previous total's."""
    (x, axis), reverse = op.inputs, op.attr("reverse")
    log_share = raw.SelectV2(raw.Equal(x, -math.inf), x, x - raw.CumulativeLogsumexp(x, axis, reverse=reverse))
    share, rest = raw.Exp(log_share), -raw.Expm1(log_share)
    if op.attr("exclusive"):
        return share * raw.DiscountedCumsum(grad, rest, axis, reverse=not reverse), None
    return share * (grad + raw.DiscountedCumsum(grad * rest, rest, axis, reverse=not reverse)), None
