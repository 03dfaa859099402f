"""Reference kernels of the ops that compute. Importing a module registers its contents."""

from opreg.kernels.math import broadcasting, elementwise, linalg, matrices, random, reduction, segment  # noqa: F401
