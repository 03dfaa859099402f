"""What TensorFlow keeps in `tf.ragged`."""

# ruff: noqa: F403
from opreg.ops.ragged import *
from opreg.ops.ragged import __all__ as __all__
