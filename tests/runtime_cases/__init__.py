"""Random calls of ONNX Runtime's ops, the quantised ops and `ai.onnx.ml`."""

from runtime_cases import attention, classical, fused, quantised  # noqa: F401
from runtime_cases.harness import MAKERS

__all__ = ["MAKERS"]
