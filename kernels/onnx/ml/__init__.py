"""Kernels of `ai.onnx.ml`, for what its decompositions cannot say. Importing this registers them."""

from opreg.kernels.onnx.ml import maps, models  # noqa: F401
