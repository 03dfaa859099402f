"""What TensorFlow keeps in `tf.image`."""

from opreg.ops.nn.boxes import non_max_suppression
from opreg.ops.nn.resize import resize

__all__ = ["non_max_suppression", "resize"]
