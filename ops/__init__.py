"""Op declarations, gradient makers, rewrites, and the Python functions that users call."""

from opreg.ops import former_paths

former_paths.install()
