"""The two matrix products that quantised models are made of."""

from opreg.registry import declare_op
from opreg.transforms.refusals import QUANTISED, refuse_gradient

declare_op(
    "IntegerMatMul",
    [
        "a: Ta  # `[..., m, k]`",
        "b: Tb  # `[..., k, n]`",
        "a_zero_point: Ta  # It broadcasts to `[..., m, 1]`.",
        "b_zero_point: Tb  # It broadcasts to `[..., 1, n]`.",
    ],
    ["product: int32"],
    ["Ta: {uint8, int8}", "Tb: {uint8, int8}"],
    doc="`(a - a_zero_point) @ (b - b_zero_point)`, exactly. The leading dims broadcast, and a sum past 32 bits wraps.",
)
declare_op(
    "BlockQuantizedMatMul",
    [
        "a: T  # `[..., k]`",
        "b: uint8  # `[n, blocks, bytes]`: row `j` holds column `j` of the weights, low bits first, in whole blocks.",
        "scales: T  # `[n, blocks]`",
        "zero_points: Tzero?  # `[n, blocks]` floats, or that many numbers packed like `b`. Else `2**(bits - 1)`.",
        "block_ids: int32?  # `[k]`: whose scale and zero point each weight takes, if not those of its own block.",
    ],
    ["product: T  # `[..., n]`"],
    ["bits: int = 4  # 2, 4 or 8.", "T: {half, float, double}", "Tzero: {uint8, half, float, double} = DT_UINT8"],
    doc="`a @ w`, where `w` is `(b - zero_points) * scales`, with one scale and zero point per block of a column.",
)
refuse_gradient(QUANTISED, "IntegerMatMul", "BlockQuantizedMatMul")
