"""`vmap` and what is built on it. Importing this attaches the batching rules of opreg's own ops."""

from opreg.ops.batching import array_rules, control_rules, gather_rules, math_rules  # noqa: F401
from opreg.ops.batching.batch import Batch
from opreg.ops.batching.jacobians import jacobian
from opreg.ops.batching.mapping import vectorized_map, vmap
from opreg.registry.rules import batching

__all__ = ["Batch", "batching", "jacobian", "vectorized_map", "vmap"]
