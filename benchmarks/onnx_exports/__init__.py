"""Tiny PyTorch exports with the shapes that ONNX Runtime sees, to test shape inference against."""

import sys

# From the project's root, Transformers would take the `kernels/` folder for Hugging Face's package of that name.
sys.modules["kernels"] = None  # type: ignore[assignment]
