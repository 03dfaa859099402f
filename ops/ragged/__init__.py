"""`RaggedTensor`, and the ragged forms of the functions on tensors. Importing a module registers its forms."""

from opreg.ops.ragged import dynamic_shape, gathering, products, reducing, sorting  # noqa: F401
from opreg.ops.ragged.elementwise import map_flat_values
from opreg.ops.ragged.generating import range, row_splits_to_segment_ids, segment_ids_to_row_splits
from opreg.ops.ragged.inputs import placeholder
from opreg.ops.ragged.joining import stack
from opreg.ops.ragged.literals import constant
from opreg.ops.ragged.selecting import boolean_mask, stack_dynamic_partitions
from opreg.ops.ragged.tensor import RaggedTensor

__all__ = [
    "RaggedTensor",
    "boolean_mask",
    "constant",
    "map_flat_values",
    "placeholder",
    "range",
    "row_splits_to_segment_ids",
    "segment_ids_to_row_splits",
    "stack",
    "stack_dynamic_partitions",
]
