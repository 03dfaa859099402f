"""Checks that an op's declaration, shape function, kernels and gradient agree, and that it keeps its promises."""

from opreg.testing.checker import check_op
from opreg.testing.fuzzing import FuzzReport, fuzz
from opreg.testing.history import check_compatibility
from opreg.testing.report import Report

__all__ = ["FuzzReport", "Report", "check_compatibility", "check_op", "fuzz"]
