"""What TensorFlow keeps in `tf.nn`."""

# ruff: noqa: F401, F403
