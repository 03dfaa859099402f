"""What TensorFlow keeps in `tf.nn`."""

# ruff: noqa: F401
from opreg.ops.gather import embedding_lookup
