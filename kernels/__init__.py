"""NumPy reference kernels; `native` holds the C ones."""
