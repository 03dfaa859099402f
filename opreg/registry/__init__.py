"""Ops, and what attaches to them by name: shape functions, kernels, gradient makers, decompositions and rewrites."""

from opreg.registry.declaring import declare_op, register_op
from opreg.registry.inference import infer_op
from opreg.registry.kernels import Kernel, kernel, list_kernels, use_kernels
from opreg.registry.ops import get_op, list_ops
from opreg.registry.plugins import add_domain, registry_scope
from opreg.registry.rules import cost, gradient, not_differentiable, rewrite, shape_fn

__all__ = [
    "Kernel",
    "add_domain",
    "cost",
    "declare_op",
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
