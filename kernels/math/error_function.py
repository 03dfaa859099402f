"""`erf` and `erfc` on whole arrays, which NumPy lacks. They are within a few ULPs of the standard library's."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from opreg.schema.arrays import Array

_SERIES_BELOW = 0.75
_FITTED_UP_TO = 26.0  # Beyond this erfc is subnormal, and no guide for a fit.
_ZERO_FROM = 28.0


def _horner(coefficients: list[float], x: Array) -> Array:
    total = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total *= x
        total += coefficient
    return total


def _bell(x: Array) -> Array:
    """`exp(-x*x)`, without the error of the rounded square."""
    high = x.astype(np.float32).astype(np.float64)
    bell: Array = np.exp(-high * high) * np.exp((high - x) * (high + x))
    return bell


@cache
def _tail_fit(degree: int) -> tuple[list[float], float, float]:
    """`erfc(x) * exp(x*x) * (x + 2)` is nearly flat in `1 / (x + 2)`: its polynomial, after an offset and a scale."""

    def flattened(inverse: Array) -> Array:
        x = 1 / inverse - 2
        values: Array = np.array([math.erfc(item) for item in x]) / _bell(x) / inverse
        return values

    domain = [1 / (_FITTED_UP_TO + 2), 1 / (_SERIES_BELOW + 2)]
    points = np.mean(domain) + np.ptp(domain) / 2 * np.cos(np.linspace(0, np.pi, 2000))
    fit = np.polynomial.Chebyshev.fit(points, flattened(points), degree, domain)
    offset, scale = fit.mapparms()
    return np.polynomial.chebyshev.cheb2poly(fit.coef).tolist(), float(offset), float(scale)


def _parts(x: Array) -> tuple[Array, Array, Array]:
    """Where `x` is small, `erf(x)` there, and `erfc(abs(x))` elsewhere."""
    is_wide, wide = x.dtype == np.float64, x.astype(np.float64, copy=False).ravel()
    is_small = np.abs(wide) < _SERIES_BELOW
    small, large = wide[is_small], np.minimum(np.abs(wide[~is_small]), _ZERO_FROM)
    series = [
        2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(15 if is_wide else 9)
    ]
    coefficients, offset, scale = _tail_fit(20 if is_wide else 10)
    inverse = 1 / (large + 2)
    tail = _horner(coefficients, offset + scale * inverse) * inverse * _bell(large)
    return is_small, small * _horner(series, small * small), tail


def erf(x: Array) -> Array:
    is_small, near, tail = _parts(x)
    result = np.empty(x.size, x.dtype)
    result[is_small], result[~is_small] = near, np.copysign(1 - tail, x.ravel()[~is_small])
    return result.reshape(x.shape)


def erfc(x: Array) -> Array:
    is_small, near, tail = _parts(x)
    result = np.empty(x.size, x.dtype)
    result[is_small], result[~is_small] = 1 - near, np.where(x.ravel()[~is_small] < 0, 2 - tail, tail)
    return result.reshape(x.shape)
