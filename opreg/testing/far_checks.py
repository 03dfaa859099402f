"""Takes an op far from its sample: to bad indices, long axes, extreme values, and across its gradient's domain."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from opreg.errors import OpError
from opreg.schema.arrays import Array
from opreg.testing import extremes, fixes, integer_variants, variants
from opreg.testing.cases import Case
from opreg.testing.extreme_checks import compare_at_extreme, precision_loss, run_watched
from opreg.testing.extremes import Recipe
from opreg.testing.faults import Fault, describe_error
from opreg.testing.kernel_checks import BoundKernel, Result, rivals, serving_kernels
from opreg.testing.trials import Refused, Trials


def has_rivals(case: Case) -> bool:
    return bool(rivals(case, serving_kernels(case)))


def _compare(
    trials: Trials,
    case: Case,
    fix: str = fixes.DISAGREES,
    is_exact: bool = False,
    narrow: Callable[[], list[Case]] = list,
) -> bool:
    def check(case: Case) -> None:
        compare_at_extreme(case, fix, is_exact, narrow, tries_refusals=not trials.is_shrinking)

    trials.run_kernels(case, check)
    trials.report.cases += 1
    return True


def _is_accepted(trials: Trials, case: Case, check: Callable[[Case], object]) -> bool:
    try:
        trials.attempt(case, check)
    except Refused:
        return False
    return True


def check_boundaries(trials: Trials, case: Case) -> set[int]:
    """Tries integers at and past the ends of their range. It gives the inputs that turn out to have an upper end."""
    bounded = set()
    for position in integer_variants.integer_positions(case) if has_rivals(case) else ():
        for value, other in integer_variants.boundary_cases(case, position):
            if not _is_accepted(trials, other, partial(_compare, trials)) and value > 0:
                bounded.add(position)
    return bounded


def check_long_axes(trials: Trials, case: Case) -> None:
    for ways in variants.long_variants(case) if has_rivals(case) else ():
        trials.first_accepted(ways, partial(_compare, trials), notes_crash=False)


def _integer_data(case: Case, bounded: set[int]) -> list[int]:
    """The integer inputs that are computed with. A vast index, size or count could exhaust the memory."""
    dtypes = [case.arrays[0].dtype, *(spec.dtype for spec in case.flat_specs)]
    return [
        position
        for position in integer_variants.integer_positions(case)
        if case.arrays[position].dtype in dtypes
        and case.is_data[position]
        and position not in bounded
        and integer_variants.row_lengths(case, position) is None
    ]


def _plans(case: Case, bounded: set[int]) -> Iterator[tuple[Recipe, Sequence[int]]]:
    """Each recipe for all the inputs that it suits, and then for each alone."""
    floats = extremes.float_positions(case)
    groups = [(floats, extremes.SPECIALS + (extremes.PAIRINGS if case.op_def.elementwise else []))]
    if case.has_fixed_shapes and case.arrays:
        groups = [(floats, extremes.SCALINGS), *groups, (_integer_data(case, bounded), extremes.INTEGER_LIMITS)]
    for positions, recipes in groups:
        choices = [positions] if positions else []
        choices += [[position] for position in positions] if len(positions) > 1 else []
        yield from ((recipe, chosen) for chosen in choices for recipe in recipes)


def _narrow_twins(case: Case, recipe: Recipe, positions: Sequence[int]) -> list[Case]:
    narrow = case if case.arrays[positions[0]].itemsize < 8 else variants.with_width(case, 4)
    if narrow is None or not recipe.is_finite:
        return []
    try:
        return [each.apply(narrow, positions) for each in (recipe, recipe.milder) if each]
    except OpError:  # The shape function refuses that dtype.
        return []


def check_extremes(trials: Trials, case: Case, bounded: set[int]) -> None:
    """Holds the kernels to each other on large, tiny and special values."""
    for recipe, positions in _plans(case, bounded) if has_rivals(case) else ():
        narrow = partial(_narrow_twins, case, recipe, positions)
        check = partial(_compare, trials, fix=recipe.fix, is_exact=recipe.is_exact, narrow=narrow)
        _is_accepted(trials, recipe.apply(case, positions), check)


def check_precision(trials: Trials, case: Case) -> None:
    """Holds the reference in float32 to itself in float64. With nothing else to go by, a difference is a doubt."""
    floats = extremes.float_positions(case)
    if case.op_def.stateful or not case.has_fixed_shapes or not floats:
        return
    # Nearly every sum of squares overflows at 1e25, which is not worth a doubt.
    for recipe in (recipe for recipe in extremes.SCALINGS if recipe.milder is None):
        for other in _narrow_twins(case, recipe, floats):
            kernels = serving_kernels(other)
            if kernels and (problem := precision_loss(kernels[0], other)):
                problem = f"the kernel {kernels[0]} overflows or loses digits: {problem} as in float64"
                trials.doubt("inexact", problem, other)
                return


def moderate_result(case: Case) -> Result:
    """The reference's result. It refuses one so large that a right gradient may overflow."""
    result = run_watched(BoundKernel(serving_kernels(case)[0], case))
    for y in (y for y in result.arrays if y.dtype.kind == "f"):
        # The extreme floats stand for the maximum or minimum of nothing.
        if not ((np.abs(y) < np.sqrt(np.finfo(y.dtype).max)) | (np.abs(y) == np.finfo(y.dtype).max)).all():
            raise OverflowError("the result is not finite")
    return result


def check_empty_rows(
    trials: Trials, position: int, cases: Sequence[Case], accepted: Sequence[tuple[Case, Result]]
) -> None:
    """For row splits alone, since indices often look like row lengths."""
    has_empty_rows = False
    for case, result in accepted:
        lengths = integer_variants.row_lengths(case, position)
        if lengths is not None and len(lengths) != case.arrays[position].size and not lengths.all():
            has_empty_rows = True
            if name := _leaks_into_empty_rows(case, lengths, result):
                trials.doubt("empty rows", f"{name} for an empty row depends on the values of other rows", case)
    for case in cases if has_empty_rows else ():
        if case.arrays[position].shape == accepted[0][0].arrays[position].shape:
            _is_accepted(trials, case, partial(trials.run_kernels, check=partial(_check_in_bounds, position)))


def _check_in_bounds(position: int, case: Case) -> None:
    """An op that takes an empty row in one place must not run off the end of its values for one in another."""
    bound = BoundKernel(serving_kernels(case)[0], case)
    try:
        run_watched(bound)
    except IndexError as error:
        if isinstance(error, OpError) or integer_variants.row_lengths(case, position) is None:
            raise
        problem = f"{bound.title} raises {describe_error(error)}, though it takes empty rows elsewhere"
        raise Fault("empty rows", problem, fixes.EMPTY_ROWS) from error


def _leaks_into_empty_rows(case: Case, lengths: Array, result: Result) -> str | None:
    """The output whose empty rows change with the values. A running total's rightly do, so it is only a doubt."""
    total = int(lengths.sum())
    changed = [x * 1.5 + 1 if x.dtype.kind == "f" and x.shape[:1] == (total,) else x for x in case.arrays]
    try:
        other = case.with_values(changed)
        again = run_watched(BoundKernel(serving_kernels(other)[0], other))
    except Exception:
        return None
    for name, a, b in zip(result.names, result.arrays, again.arrays, strict=False):
        is_per_row = a.shape == b.shape and a.shape[:1] == lengths.shape != (total,) and a.dtype.kind == "f"
        if is_per_row and not case.op_def.stateful and not np.array_equal(a[lengths == 0], b[lengths == 0], True):
            return name
    return None
