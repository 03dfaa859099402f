"""What TensorFlow keeps in `tf.ragged`."""

# ruff: noqa: F401, F403
