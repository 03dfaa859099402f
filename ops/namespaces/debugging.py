"""What TensorFlow keeps in `tf.debugging`."""
