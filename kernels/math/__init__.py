"""Reference kernels of the ops that compute. Importing a module registers its contents."""

from opreg.kernels.math import (  # noqa: F401
    broadcasting,
    elementwise,
    fourier,
    linalg,
    log_scan,
    matrices,
    random,
    reduction,
    segment,
)
