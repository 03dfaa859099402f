"""What TensorFlow keeps in `tf.random`."""

from opreg.ops.math.random import (
    categorical,
    normal,
    set_seed,
    shuffle,
    split,
    stateless_categorical,
    stateless_normal,
    stateless_shuffle,
    stateless_truncated_normal,
    stateless_uniform,
    truncated_normal,
    uniform,
)

__all__ = [
    "categorical", "normal", "set_seed", "shuffle", "split", "stateless_categorical", "stateless_normal",
    "stateless_shuffle", "stateless_truncated_normal", "stateless_uniform", "truncated_normal", "uniform",
]  # fmt: skip
