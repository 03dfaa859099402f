"""Checks that an op's declaration, shape function, kernels and gradient agree."""

from opreg.testing.checker import Report, check_op

__all__ = ["Report", "check_op"]
