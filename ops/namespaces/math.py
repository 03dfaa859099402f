"""What TensorFlow keeps in `tf.math`."""

# ruff: noqa: F403
from opreg.ops.segment import *
