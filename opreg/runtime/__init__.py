"""Eager calls, plans, and traced functions."""

from opreg.runtime.differentiation import grad, value_and_grad
from opreg.runtime.function import Function, function
from opreg.runtime.reports import explain, profile

__all__ = ["Function", "explain", "function", "grad", "profile", "value_and_grad"]
