"""What TensorFlow keeps in `tf.linalg`."""

# ruff: noqa: F401, F403
