"""The discrete Fourier transform, on pairs of real numbers, since gradients do not flow through complex tensors."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import sizes_of
from opreg.registry import declare_op, gradient

declare_op(
    "PairedFFT",
    ["input: T  # `[..., n, 2]`: the real and the imaginary part of each number."],
    ["output: T"],
    ["T: {float, double}", "inverse: bool = false"],
    doc="The discrete Fourier transform along the axis before the last. The inverse divides by `n`.",
)


@gradient("PairedFFT")
def paired_fft_grad(op: Node, grad: Tensor) -> Tensor:
    """The adjoint of either transform is the other, but for the factor `n`."""
    length = raw.Cast(raw.Maximum(sizes_of(grad)[-2], 1), DstT=grad.dtype)
    opposite = raw.PairedFFT(grad, inverse=not op.attr("inverse"))
    return opposite / length if op.attr("inverse") else opposite * length
