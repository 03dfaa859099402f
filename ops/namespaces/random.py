"""What TensorFlow keeps in `tf.random`."""
