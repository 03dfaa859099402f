"""What TensorFlow keeps in `tf.ragged`."""

from opreg.ops.ragged import *
