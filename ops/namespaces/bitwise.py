"""What TensorFlow keeps in `tf.bitwise`."""

# ruff: noqa: F401
from opreg.ops.elementwise import bitwise_and, bitwise_or, bitwise_xor, invert, left_shift, right_shift
