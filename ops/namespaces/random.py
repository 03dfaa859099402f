"""What TensorFlow keeps in `tf.random`."""

# ruff: noqa: F401, F403
