"""Holds a gradient to finite differences, with error bars that widen at kinks, jumps and rounding noise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from opreg.schema.arrays import Array

_MAX_ELEMENTS = 32
_FAR_TOLERANCE = 5e-3
# By the bytes of the coarsest float: the steps, relative to the input, and the relative error that is let pass.
_SETTINGS: dict[int, tuple[tuple[float, ...], float]] = {
    4: ((2.0**-7, 2.0**-5, 2.0**-10), 3e-3),
    8: ((2.0**-17, 2.0**-12, 2.0**-22), 1e-6),
}


class Mismatch(NamedTuple):
    position: int
    claimed: float
    measured: float


def _joined(arrays: Sequence[Array]) -> Array:
    return np.concatenate([np.zeros(0), *(x.ravel() for x in arrays)])


class Probe:
    """Measures the slope of `sum(weights * function(x))` around `x`."""

    def __init__(self, function: Callable[[Array], Sequence[Array]], x: Array, weights: Sequence[Array]) -> None:
        self.function, self.x, self.weights = function, x, _joined(weights)
        outputs = function(x)
        self.centre = _joined(outputs)
        # The extreme floats stand in for infinities, as the maximum of nothing does.
        self.is_finite = _joined([np.abs(y) < np.finfo(y.dtype).max for y in outputs]).astype(bool)
        coarsest = min([x.dtype, *(y.dtype for y in outputs)], key=lambda dtype: dtype.itemsize)
        self.steps: tuple[float, ...]
        self.steps, self.tolerance = _SETTINGS.get(coarsest.itemsize, ((), 0.0))
        self.epsilon = float(np.finfo(coarsest).eps)
        sizes = np.abs(x.astype(np.float64))
        self.scale = np.maximum(sizes, min(1.0, float(sizes.max(initial=0))) or 1.0)

    def _slope(self, direction: Array, step: float) -> tuple[float, float, float]:
        """The slope, a bound on its error, and the size of its terms."""
        try:
            points = [np.asarray(self.x + t * step * direction, self.x.dtype) for t in (-1, -0.5, 0.5, 1)]
            far_left, left, right, far_right = (_joined(self.function(x))[self.is_finite] for x in points)
        except Exception:  # The step left the op's domain, or changed a shape.
            return 0.0, np.inf, 0.0
        centre, weights = self.centre[self.is_finite], self.weights[self.is_finite]
        wide, narrow = (far_right - far_left) / (2 * step), (right - left) / step
        # A smooth function bends a quarter as much over half the distance.
        kink = (4 * (left + right - 2 * centre) - (far_left + far_right - 2 * centre)) / step
        noise = self.epsilon / step * (np.abs(centre) + np.abs(narrow)) * np.where(far_left == far_right, 0.25, 1)
        error = 4 * (np.abs(kink) + np.abs(wide - narrow) + noise)
        return float(weights @ (4 * narrow - wide)) / 3, float(abs(weights) @ error), float(abs(weights) @ abs(narrow))

    def _refutes(self, gradient: Array, direction: Array, is_exacting: bool = False) -> float | None:
        """The measured slope, if no step size bears the gradient out. An `is_exacting` test gives up at a kink."""
        terms = (gradient * direction)[direction != 0]
        claimed, measured = float(terms.sum()), None
        for step in self.steps:
            slope, error, size = self._slope(direction, step)
            slack = self.tolerance * size + 64 * self.epsilon
            is_sharp = error <= max(0.05 * size, 64 * self.epsilon / step)
            if is_exacting:
                return None if is_sharp and abs(claimed - slope) <= error + slack else slope
            if np.isfinite(claimed):
                if not abs(claimed - slope) > error + slack and (is_sharp or step == self.steps[0]):
                    return None
            elif not is_sharp or not self.is_finite.all():
                return None
            measured = slope if measured is None else measured
        return measured

    def _is_beyond_doubt(self, claimed: float, direction: Array) -> bool:
        """Whether steps that share no period agree on another slope, by more than a formula's own rounding."""
        step = self.steps[0]
        measured, errors, sizes = np.array([self._slope(direction, share * step) for share in (1, 0.61, 0.37)]).T
        largest = max(1.0, np.abs(self.x).max(), np.abs(self.centre[self.is_finite]).max(initial=0))
        noise = 64 * self.epsilon / step * largest
        uncertainty = errors.max() + np.ptp(measured)
        is_smooth = uncertainty <= self.tolerance * sizes[0] + noise
        return is_smooth and not abs(claimed - measured[0]) <= uncertainty + _FAR_TOLERANCE * sizes[0] + noise

    def find_mismatch(self, gradient: Array, is_thorough: bool, is_far: bool = False) -> Mismatch | None:
        """Unless it `is_thorough`, one slope along a random direction may clear all the elements.

        Where `x` `is_far` from what the op's author chose, the function may be noisy or oscillate, so it asks for more.
        """
        x, random = self.x, np.random.default_rng(0)
        if not self.steps or not x.size or not np.isfinite(x).all():
            return None
        if np.isnan(self.centre).any():  # Outside the op's domain there is no slope to compare with.
            return None
        gradient = gradient.astype(np.float64)
        positions = np.arange(x.size)
        if not is_thorough or x.size > _MAX_ELEMENTS:
            direction = self.scale * random.uniform(0.5, 1, x.shape) * random.choice([-1, 1], x.shape)
            if self._refutes(gradient, direction, is_exacting=True) is None and not is_thorough:
                return None
            positions = np.unique([0, x.size - 1, *random.permutation(x.size)[:_MAX_ELEMENTS]])
        for position in map(int, positions):
            direction = np.zeros(x.shape)
            direction.flat[position] = length = self.scale.flat[position]
            if (slope := self._refutes(gradient, direction)) is None:
                continue
            if is_far and not self._is_beyond_doubt(float(gradient.flat[position]) * length, direction):
                continue
            # Steps on the scale of the whole input may jump a pole at 0, next to which a small element lies.
            share = abs(float(x.flat[position])) / length
            if not 0 < share < 0.1 or self._refutes(gradient, share * direction, is_exacting=True) is not None:
                return Mismatch(position, float(gradient.flat[position]), slope / length)
        return None
