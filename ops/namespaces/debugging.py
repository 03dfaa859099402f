"""What TensorFlow keeps in `tf.debugging`."""

# ruff: noqa: F401, F403
