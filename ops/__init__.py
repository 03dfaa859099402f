"""Op declarations, gradient makers, rewrites, and the Python functions that users call."""
