"""Replaces the kernel of Softplus, for float32 only, with one that Numba compiles."""

import math

import numba
import numpy as np

import opreg


@numba.njit(nogil=True)
def softplus_loop(x, y):
    for i in range(x.size):
        y[i] = max(x[i], 0) + math.log1p(math.exp(-abs(x[i])))


@opreg.kernel("Softplus", types={"T": "float32"})
def numba_softplus(features):
    result = np.empty(features.shape, np.float32)
    softplus_loop(features.ravel(), result.reshape(-1))
    return result


x = np.array([[-3, 0, 40], [0.5, -0.25, 2]], np.float32)
print(opreg.explain("Softplus", features=x))
print(opreg.nn.softplus(x))
# The built-in kernel is the reference that the new one must agree with.
print(opreg.testing.check_op("Softplus", features=x))
