"""The C kernels."""
