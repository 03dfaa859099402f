"""Shape functions of ONNX Runtime's ops. Importing this registers them. They demand what its CPU kernels demand."""

from opreg.shape_fns.onnx.microsoft import attention, fused, grouped_attention, normalisation, quantised  # noqa: F401
