"""Networks in TensorFlow and Keras."""
