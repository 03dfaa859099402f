"""What TensorFlow keeps in `tf.ragged`."""

# ruff: noqa: F401
from opreg.ops.ragged import constant, placeholder
