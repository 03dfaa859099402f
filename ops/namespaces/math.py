"""What TensorFlow keeps in `tf.math`."""

# ruff: noqa: F401, F403
