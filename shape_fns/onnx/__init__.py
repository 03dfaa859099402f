"""Shape functions of ONNX's default domain. An op that has none here falls back on the onnx package's inference."""

from opreg.shape_fns.onnx import (  # noqa: F401
    attention,
    control_flow,
    convolution,
    elementwise,
    gather,
    generating,
    image,
    linalg,
    normalisation,
    quantisation,
    recurrent,
    reduction,
    selecting,
    sequences,
    shaping,
    signal,
    slicing,
)
from opreg.shape_fns.onnx.fallback import attach

__all__ = ["attach"]
