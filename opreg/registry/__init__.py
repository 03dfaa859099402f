"""Ops, and what attaches to them by name: shape functions, kernels, gradient makers and rewrites."""

from opreg.registry.inference import infer_op
from opreg.registry.kernels import Kernel, kernel, list_kernels, use_kernels
from opreg.registry.ops import get_op, list_ops, register_op
from opreg.registry.rules import gradient, not_differentiable, rewrite, shape_fn
from opreg.registry.store import registry_scope

__all__ = [
    "Kernel",
    "get_op",
    "gradient",
    "infer_op",
    "kernel",
    "list_kernels",
    "list_ops",
    "not_differentiable",
    "register_op",
    "registry_scope",
    "rewrite",
    "shape_fn",
    "use_kernels",
]
