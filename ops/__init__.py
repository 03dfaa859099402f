"""Op declarations, gradient makers, decompositions, rewrites, and the Python functions that users call."""
