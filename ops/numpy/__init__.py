"""NumPy's functions on tensors, written with opreg's ops. They follow NumPy's parameters and dtypes."""
