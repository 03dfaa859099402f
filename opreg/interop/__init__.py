"""opreg's ops, a user's too, as ops of PyTorch and JAX. Neither is imported until it is asked for."""

from opreg.interop.jax_ops import to_jax
from opreg.interop.torch_ops import to_torch

__all__ = ["to_jax", "to_torch"]
