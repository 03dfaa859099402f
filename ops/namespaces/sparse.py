"""What TensorFlow keeps in `tf.sparse`."""

# ruff: noqa: F401, F403
