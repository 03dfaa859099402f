"""Values far from a sample's: large, tiny and special ones, and ranges that reach past the kinks of a function."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import attrs
import numpy as np

from opreg.schema.arrays import Array
from opreg.testing import fixes
from opreg.testing.cases import Case

Size: TypeAlias = "Callable[[np.finfo[np.floating]], float]"

_RADII = (1, 2, 4, 8, 16, 64, 256, 1500, 1e6, 0.1, 3e-3, 1e-4)  # `exp` overflows float64 at 710.
_FEW_ELEMENTS = 8


@attrs.frozen
class Recipe:
    """Makes an array from one of a sample, and its position among the inputs. It suits itself to the dtype.

    Unless it `is_exact`, the values count as rounded, so a result may be that of their neighbours.
    """

    make: Callable[[Array, int], Array]
    fix: str
    is_exact: bool = False
    is_finite: bool = True
    milder: Recipe | None = None  # Where float64 may lose as much as float32 does, and so cannot judge it.

    def apply(self, case: Case, positions: Collection[int]) -> Case:
        return case.with_values(
            [np.asarray(self.make(x, i), x.dtype) if i in positions else x for i, x in enumerate(case.arrays)]
        )


def _unit(x: Array) -> Array:
    """`x` in float64, scaled to reach 1 or -1."""
    x = np.nan_to_num(x.astype(np.float64), nan=0.3, posinf=0.7, neginf=-0.7)
    return np.asarray(x / (np.abs(x).max(initial=0) or 1))


def _scaled(size: Size, form: Callable[[Array], Array], x: Array, _: int) -> Array:
    limits = np.finfo(x.dtype)
    return form(_unit(x)) * min(size(limits), float(limits.max) / 64)


def _shifted(sign: int, x: Array, _: int) -> Array:
    """So far from 0 that the squares have no digits left for the differences."""
    return _unit(x) + sign * math.pow(np.finfo(x.dtype).eps, -0.55)


def _with_element(value: float, where: int | slice, x: Array, _: int) -> Array:
    result = x.copy()
    result.reshape(-1)[where] = value
    return result


def _cycle(values: Sequence[float], x: Array, position: int) -> Array:
    """Each input takes other steps through the values, so that many pairs meet."""
    return np.array(values, x.dtype)[(np.arange(x.size) * (position + 1) + position) % len(values)].reshape(x.shape)


def _limits(turn: int, x: Array, position: int) -> Array:
    """With odd numbers that a float, or an integer of half the width, cannot hold."""
    limits = np.iinfo(x.dtype)
    values = [limits.max, limits.min, limits.max - 1, 3, limits.max // 2 + 2, limits.min + 1, limits.max // 64]
    return _cycle(values[turn:] + values[:turn], x, position)


def _power(limit: str, exponent: float) -> Size:
    return lambda limits: float(float(getattr(limits, limit)) ** exponent)


def _fixed(size: float) -> Size:
    return lambda _: size


def _scalings() -> Iterator[Recipe]:
    huge, minute = _power("max", 0.65), _power("tiny", 0.65)  # Their squares overflow and underflow.
    large, small = _power("eps", -1.5), _power("eps", 1.5)  # They swamp 1, and 1 swamps them.

    def scaled(size: Size, form: Callable[[Array], Array], fix: str, milder: Size | None = None) -> Recipe:
        return Recipe(partial(_scaled, size, form), fix, milder=milder and scaled(milder, form, fix))

    for form in (np.positive, np.negative):
        yield from (scaled(_fixed(size), form, fixes.DISAGREES) for size in (7, 30))
        yield from (scaled(_fixed(size), form, fixes.OVERFLOW) for size in (120, 1500))
        yield scaled(small, form, fixes.CANCELLATION)
        yield scaled(huge, form, fixes.OVERFLOW, large)
        yield scaled(minute, form, fixes.OVERFLOW, small)
    for one_sided in (lambda x: (1 + abs(x)) / 2, lambda x: (1 + abs(x)) / -2):
        yield scaled(_fixed(1500), one_sided, fixes.OVERFLOW)
        yield scaled(huge, one_sided, fixes.OVERFLOW, large)
    yield from (Recipe(partial(_shifted, sign), fixes.CANCELLATION) for sign in (1, -1))


def _specials() -> Iterator[Recipe]:
    for value, fix in ((np.nan, fixes.NAN), (-np.inf, fixes.INFINITY), (np.inf, fixes.INFINITY)):
        for where in (0, -1, slice(None)):
            yield Recipe(partial(_with_element, value, where), fix, is_exact=True, is_finite=False)
    yield Recipe(lambda x, _: np.round(4 * _unit(x)) + 0.5, fixes.DISAGREES, is_exact=True)
    yield Recipe(lambda x, _: np.round(4 * _unit(x)) - 0.5, fixes.DISAGREES, is_exact=True)


SCALINGS = list(_scalings())
SPECIALS = list(_specials())
# For elementwise ops alone. In a sum of products, whether 0 * NaN is ever computed depends on the method.
PAIRINGS = [
    Recipe(partial(_cycle, [0, np.nan, 1, 0, -1]), fixes.NAN, is_exact=True, is_finite=False),
    Recipe(partial(_cycle, [0, np.inf, 1, -np.inf, -1]), fixes.INFINITY, is_exact=True, is_finite=False),
]
INTEGER_LIMITS = [Recipe(partial(_limits, turn), fixes.INTEGER_LIMITS, is_exact=True) for turn in (0, 1, 4)]


def _spread(radius: float, x: Array, position: int) -> Array:
    """One value from each of as many equal parts of `[-radius, radius]` as there are elements."""
    random = np.random.default_rng([position, x.size, int(abs(radius) * 1e4)])
    return radius * (2 * (random.permutation(x.size) + random.random(x.size)) / x.size - 1).reshape(x.shape)


def _spread_with_signs(radius: float, x: Array, position: int) -> Array:
    return np.copysign(_spread(radius, x, position), x)


def _stretched(radius: float, x: Array, _: int) -> Array:
    return abs(radius) * _unit(x)


def domain_sweep(case: Case) -> Iterator[Iterator[Case]]:
    """Each item lists ways to fill one range. Later ones keep more of the sample, for ops with a narrow domain."""
    floats = float_positions(case)
    signs = (1, -1) if any(case.arrays[position].size < _FEW_ELEMENTS for position in floats[:1]) else (1,)
    ways = [(_spread, floats), (_spread, floats[:1]), (_spread_with_signs, floats), (_stretched, floats)]
    for radius in (sign * radius for radius in _RADII for sign in signs):
        recipes = [(Recipe(partial(make, radius), fixes.GRADIENT_PIECES), positions) for make, positions in ways]
        yield (recipe.apply(case, positions) for recipe, positions in recipes)


def float_positions(case: Case) -> list[int]:
    """The float inputs that can change freely: they have elements, and no shape hangs on them."""
    return [i for i, x in enumerate(case.arrays) if x.dtype.kind == "f" and x.size and case.is_data[i]]
