"""Holds kernels to each other on values where rounding, overflow and NaN make two right answers differ."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from opreg.errors import OpError
from opreg.registry.kernels import Kernel
from opreg.schema.arrays import Array
from opreg.testing import fixes
from opreg.testing.cases import Case
from opreg.testing.comparing import TOLERANCES, element, is_identical, magnitude
from opreg.testing.faults import Fault, describe_error
from opreg.testing.kernel_checks import BoundKernel, Result, check_refusal, rivals, serving_kernels
from opreg.testing.variants import with_width
from opreg.testing.watchdog import within_lines

_MAX_LINES = 200_000
_MAX_LINES_PER_ELEMENT = 2000
# Right formulas lose digits in proportion to their inputs, up to about the size at which `exp` saturates.
_MAX_OPERAND_SIZE = 100.0


def run_watched(bound: BoundKernel, arrays: Sequence[Array] | None = None) -> Result:
    """It raises `Endless` for a kernel that does not finish."""
    inputs = [x.copy() for x in bound.case.arrays] if arrays is None else arrays
    origin = bound.kernel.origin
    if origin.is_default or bound.kernel.label == "decomposition":
        return bound(inputs)
    most = _MAX_LINES + _MAX_LINES_PER_ELEMENT * bound.case.size[0]
    return within_lines(partial(bound, inputs), origin.file, most)


def _is_finite(arrays: Iterable[Array]) -> bool:
    return all(np.isfinite(x).all() for x in arrays if x.dtype.kind in "fc")


def _agrees(found: Array, expected: Array, case: Case, neighbours: Sequence[Array]) -> Array:
    """For each element. `neighbours` are the results for inputs that differ by rounding alone."""
    if found.dtype.kind not in "fc":
        return np.asarray(np.any([found == expected, *(other != expected for other in neighbours)], axis=0))
    limits = min((np.finfo(x.dtype) for x in (found, *case.arrays) if x.dtype.kind in "fc"), key=lambda x: x.bits)
    epsilon, tolerance = float(limits.eps), TOLERANCES.get(limits.bits // 8, 1e-9)
    terms = max((x.size for x in case.arrays), default=0)
    size = max(magnitude([expected]), min(magnitude(case.arrays), _MAX_OPERAND_SIZE))
    slack = max(16, terms) * epsilon * size + 1024 * float(limits.tiny)
    slack += 8 * magnitude([np.asarray(other - expected) for other in neighbours])
    agrees = np.isclose(found, expected, tolerance, min(slack, float(limits.max)), equal_nan=True)
    # Two formulas overflow at slightly different places.
    agrees |= np.isinf(found) & (np.abs(expected) > limits.max / 16) & (np.sign(found) == np.sign(expected))
    agrees |= np.isinf(expected) & (np.abs(found) > limits.max / 16) & (np.sign(found) == np.sign(expected))
    if not case.op_def.elementwise:  # The order of a sum decides between inf and NaN.
        agrees |= ~np.isfinite(found) & ~np.isfinite(expected)
    floats = [x for x in case.arrays if x.dtype.kind in "fc"]
    if not _is_finite(floats) and not any(np.isnan(x).any() for x in floats):
        agrees |= np.isnan(expected)  # As for inf / inf, where another formula may find the limit.
    return np.asarray(agrees)


def _first_difference(found: Result, expected: Result, case: Case, neighbours: Sequence[Result] = ()) -> str | None:
    if found.names != expected.names:
        return f"the outputs are {found.names}, not {expected.names}"
    for output, (name, a, b) in enumerate(zip(found.names, found.arrays, expected.arrays, strict=True)):
        near = [other.arrays[output] for other in neighbours]
        if is_identical(a, b) or any(other.shape != b.shape for other in near):
            continue
        if a.shape != b.shape:
            return f"{name} has the shape {list(a.shape)}, not {list(b.shape)}"
        if not (agrees := _agrees(a, b, case, near)).all():
            position = int(np.argmin(agrees))
            return f"{element(name, a.shape, position)} is {a.flat[position]!s}, not {b.flat[position]!s}"
    return None


def _neighbours(bound: BoundKernel, case: Case) -> list[Result]:
    """The results for inputs that differ from the case's by rounding. The kernel may be bound to wider floats."""
    random, results = np.random.default_rng(0), []

    def nudged(x: Array, like: Array) -> Array:
        if x.dtype.kind != "f":
            return like.copy()
        return np.asarray(x * (1 + 4 * float(np.finfo(x.dtype).eps) * random.uniform(-1, 1, x.shape)), like.dtype)

    for _ in range(4):
        try:
            results.append(run_watched(bound, list(map(nudged, case.arrays, bound.case.arrays))))
        except Exception:  # The nudge left the op's domain.
            continue
    return results


def _difference(found: Result, expected: Result, standard: BoundKernel, case: Case, is_exact: bool) -> str | None:
    problem = _first_difference(found, expected, case)
    if problem is None or is_exact:
        return problem
    return _first_difference(found, expected, case, _neighbours(standard, case))


def precision_loss(kernel: Kernel, case: Case) -> str | None:
    """Where a kernel's result is not what it gives for the same numbers in 64 bits. None, too, if it cannot tell."""
    if (wide := with_width(case, 8)) is None:
        return None
    try:
        standard = _bound_like(kernel, wide)
        found, precise = run_watched(_bound_like(kernel, case)), run_watched(standard)
    except Exception:
        return None
    rounded = [y.astype(like.dtype) for y, like in zip(precise.arrays, found.arrays, strict=False)]
    return _difference(found, precise._replace(arrays=rounded), standard, case, is_exact=False)


def _overflows_alone(result: Result, other: Result, case: Case) -> bool:
    pairs = zip(result.arrays, other.arrays, strict=False)
    floats = [(a, b) for a, b in pairs if a.dtype.kind in "fc" and a.shape == b.shape]
    return _is_finite(case.arrays) and any((~np.isfinite(a) & np.isfinite(b)).any() for a, b in floats)


def _bound_like(kernel: Kernel, case: Case) -> BoundKernel:
    """A decomposition is made anew for other attrs."""
    same = (k for k in serving_kernels(case) if k is kernel or k.label == kernel.label == "decomposition")
    return BoundKernel(next(same), case)


def compare_at_extreme(
    case: Case, fix: str, is_exact: bool, narrow: Callable[[], list[Case]], tries_refusals: bool
) -> None:
    """Raises a `Fault`, or else whatever the reference refuses the case with.

    A reference may itself overflow where a better kernel does not. That shows in the `narrow` cases, which have the
    same kind of values in 32 bits or fewer, so that 64 bits can judge them.
    """
    kernels = serving_kernels(case)
    reference = BoundKernel(kernels[0], case)
    try:
        expected = run_watched(reference)
    except Fault:
        raise
    except Exception as refusal:
        check_refusal(case, kernels, refusal, run_watched if tries_refusals else None)
        raise
    doubts = []
    for rival in rivals(case, kernels):
        try:
            _compare(rival, reference, expected, fix, is_exact, narrow)
        except Fault as fault:
            if not fault.is_doubt:
                raise
            doubts.append(fault)
    if doubts:
        raise doubts[0]


def _compare(
    rival: BoundKernel,
    reference: BoundKernel,
    expected: Result,
    fix: str,
    is_exact: bool,
    narrow: Callable[[], list[Case]],
) -> None:
    case, is_definition = reference.case, rival.kernel.label == "decomposition"
    try:
        found = run_watched(rival)
    except Fault:
        raise
    except Exception as error:
        if is_definition and isinstance(error, OpError):
            problem = f"{reference.title} accepts what its decomposition refuses: {describe_error(error)}"
            raise Fault("accepts", problem, fixes.ACCEPTS) from error
        # To refuse loudly what gives NaN, or what a user's NumPy code wraps by chance, is no wrong answer.
        may_wrap = not reference.kernel.origin.is_default and any(
            x.dtype.kind == "i" and (x < 0).any() for x in case.arrays
        )
        is_doubt = not _is_finite([*case.arrays, *expected.arrays]) or (
            may_wrap and isinstance(error, IndexError | ValueError)
        )
        problem = f"{rival.title} raises {describe_error(error)}, where the reference gives a result"
        raise Fault("disagrees", problem, fix, is_doubt=is_doubt) from error
    if case.op_def.stateful:
        return
    title = "its decomposition" if is_definition else "the reference"
    if is_definition:
        rival, reference, found, expected = reference, rival, expected, found
    if (mismatch := _difference(found, expected, reference, case, is_exact)) is None:
        return
    is_doubt = not reference.kernel.origin.is_default and _overflows_alone(expected, found, case)
    is_doubt = is_doubt or any(precision_loss(reference.kernel, twin) for twin in narrow())
    excuse = ", which is itself inexact there" if is_doubt else ""
    problem = f"{rival.title} disagrees with {title}, {reference.kernel}{excuse}: {mismatch}"
    raise Fault("inexact" if is_doubt else "disagrees", problem, fix, is_doubt=is_doubt)
