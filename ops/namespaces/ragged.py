"""What TensorFlow keeps in `tf.ragged`."""

# ruff: noqa: F403, F405
from opreg.ops.ragged import *

__all__ = [
    "RaggedTensor", "boolean_mask", "constant", "map_flat_values", "placeholder", "range", "row_splits_to_segment_ids",
    "segment_ids_to_row_splits", "stack", "stack_dynamic_partitions",
]  # fmt: skip
