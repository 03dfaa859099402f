"""Shape functions of the ops that compute. Importing a module registers its contents."""

from opreg.shape_fns.math import broadcasting, elementwise, linalg, matrices, random, reduction, segment  # noqa: F401
