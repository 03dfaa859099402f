"""Shape functions of `ai.onnx.ml`. Importing this registers them."""

from opreg.shape_fns.onnx.ml import models, preprocessing  # noqa: F401
