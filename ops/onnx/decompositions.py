"""Importing this registers the decompositions of the ONNX ops."""

from opreg.ops.onnx import (  # noqa: F401
    activations,
    casting,
    elementwise,
    gather,
    generating,
    linalg,
    losses,
    packing,
    previews,
    random,
    reduction,
    selecting,
    shaping,
    signal,
    slicing,
)
