"""Sliding windows over the last axis, and a limiter for the signal in them."""

import numpy as np
from numpy.typing import NDArray

import opreg

__all__ = ["frame", "overlap_add", "saturate"]


@opreg.custom_op("[...,n] -> [...,n-width+1,width] if 1 <= width <= n", name="Frame")
def frame(x: NDArray[np.floating], *, width: int) -> NDArray[np.floating]:
    """Every run of `width` neighbours along the last axis."""
    return np.lib.stride_tricks.sliding_window_view(x, width, axis=-1).copy()


@opreg.custom_op("[...,count,width] -> [...,count+width-1] if count >= 1 and width >= 1", name="OverlapAdd")
def overlap_add(frames: NDArray[np.floating]) -> NDArray[np.floating]:
    """Sums the frames, each placed one step after the one before."""
    *batch, count, width = frames.shape
    total = np.zeros((*batch, count + width - 1), frames.dtype)
    for offset in range(width):
        total[..., offset : offset + count] += frames[..., offset]
    return total


@frame.gradient
def frame_grad(grad, x):
    return overlap_add(grad)


@overlap_add.gradient
def overlap_add_grad(grad, frames):
    count, width = opreg.shape(frames)[-2], opreg.shape(frames)[-1]
    return opreg.gather(grad, opreg.range(count)[:, None] + opreg.range(width), axis=-1)


# The long form declares traits. With them, plans treat this op as they treat a built-in one.
opreg.register_op(
    "Saturate",
    ["x: T"],
    ["y: T"],
    ["T: {float, double}"],
    doc="`x / sqrt(1 + x*x)`, which squeezes a signal into [-1, 1].",
    shape="[...] -> [...]",
    pure=True,
    elementwise=True,
)
saturate = opreg.raw_ops.Saturate


@opreg.kernel("Saturate", label="reference", replaceable=True, checked=False, fresh=True, takes_out=True)
def saturate_kernel(x, *, out=None):
    # By way of an angle, which neither overflows nor needs a second array.
    out = np.empty(x.shape, x.dtype) if out is None else out
    return np.sin(np.arctan(x, out=out), out=out)


@opreg.gradient("Saturate")
def saturate_grad(op, grad):
    (x,) = op.inputs
    return grad * (1 + x * x) ** -1.5
