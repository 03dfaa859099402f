"""`Trials`: puts cases to a check, keeps the doubts, and shrinks the first fault."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from opreg.errors import KernelError, OpError
from opreg.testing import fixes, variants
from opreg.testing.cases import Case
from opreg.testing.faults import Fault, describe_error
from opreg.testing.kernel_checks import serving_kernels
from opreg.testing.report import Report
from opreg.testing.watchdog import Endless

T = TypeVar("T")

_MAX_SHRINK_TRIES = 300


class Refused(Exception):
    """The op does not accept a case. The cause says why."""


class Trials:
    def __init__(self, op: str) -> None:
        self.report = Report(op)
        self.doubts: dict[str, str] = {}  # The first of each kind.
        self.max_output_size = math.inf  # An input may hold sizes, so a small change can ask for a vast result.
        self.is_shrinking = False

    def doubt(self, kind: str, problem: str, case: Case | None = None) -> None:
        self.doubts.setdefault(kind, problem if case is None else f"{problem}, in {case}")

    def run_kernels(self, case: Case, check: Callable[[Case], T]) -> T:
        """Calls `check`, whose errors other than a `Fault` come from the op, and so are raised as `Refused`."""
        try:
            if case.output_size > self.max_output_size:
                raise OpError("its result is too large to check")
            if not serving_kernels(case):
                raise OpError(f'no kernel serves it. Add one with @opreg.kernel("{case.op_def.name}")')
            return check(case)
        except Fault:
            raise
        except KernelError as error:
            raise Fault("answer", error.message, fixes.SHAPE_COUNT) from error
        except Exception as error:
            raise Refused from error

    def attempt(self, case: Case, check: Callable[[Case], T], is_promised: bool = True) -> T | None:
        """What `check` gives, or None after a doubt. The faults of a case that is not `is_promised` are doubts."""
        try:
            return check(case)
        except Endless:
            self.doubt("endless", "a kernel does not finish", case)
            raise
        except Fault as fault:
            if is_promised and not fault.is_doubt:
                raise self.failure(case, check, fault) from fault.__cause__
            self.doubt(fault.kind, fault.problem, case)
            return None

    def first_accepted(
        self, cases: Iterable[Case], check: Callable[[Case], T], is_promised: bool = True, notes_crash: bool = True
    ) -> tuple[Case, T] | None:
        """Checks the first of `cases` that the op accepts."""
        crash = None
        for case in cases:
            try:
                result = self.attempt(case, check, is_promised)
            except Refused as refusal:
                if crash is None and refusal.__cause__ is not None and not isinstance(refusal.__cause__, OpError):
                    crash = case, refusal.__cause__
                continue
            return None if result is None else (case, result)
        if crash and notes_crash:
            self.doubt(type(crash[1]).__name__, f"the op crashes with {describe_error(crash[1])}", crash[0])
        return None

    def failure(self, case: Case, check: Callable[[Case], object], fault: Fault) -> AssertionError:
        # A kernel that trusts its indices would read far out of bounds in a smaller case.
        tries = iter(range(0 if fault.kind == "accepts" else _MAX_SHRINK_TRIES))
        self.is_shrinking = True
        while smaller := next(_same_fault(case, check, fault, tries), None):
            case, fault = smaller
        name = case.op_def.name
        return AssertionError(f"{name}: {fault.problem}\n  smallest failing case: {case}\n  likely fix: {fault.fix}")


def _same_fault(
    case: Case, check: Callable[[Case], object], fault: Fault, tries: Iterator[int]
) -> Iterator[tuple[Case, Fault]]:
    for smaller, _ in zip(variants.smaller_cases(case), tries, strict=False):
        try:
            check(smaller)
        except (Refused, Endless):
            continue
        except Fault as again:
            if again.kind == fault.kind and not again.is_doubt:
                yield smaller, again
