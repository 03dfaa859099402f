"""`check_op`: runs every check on a sample and on the cases near it, and shrinks the first that fails."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opreg.custom import CustomOp
from opreg.errors import KernelError, OpError
from opreg.graph import core_ops
from opreg.graph.scopes import eagerly
from opreg.isolation import quietly, with_warnings
from opreg.registry.kernels import list_kernels
from opreg.registry.ops import get_op
from opreg.registry.rules import GRADIENT_RULES, find_rule
from opreg.schema.op_def import OpDef
from opreg.testing import variants
from opreg.testing.cases import Case
from opreg.testing.faults import Fault, describe_error
from opreg.testing.gradient_checks import FED, GRADIENT_RAISES, KNOWN, SYMBOLIC, UNRANKED, GradientChecker
from opreg.testing.kernel_checks import Result, check_kernels, serving_kernels
from opreg.testing.shape_checks import check_shapes, find_imprecision
from opreg.transforms.decomposition import has_decomposition

_MAX_SHRINK_TRIES = 300
_MAX_OUTPUT_SIZE = 20_000


@dataclass
class Report:
    """What `check_op` checked, and what it noticed short of a fault.

    `imprecise` lists the output dims that inference leaves unknown although the input shapes appear to fix them.
    `doubts` lists trouble beyond what the op clearly promises, such as a crash at another rank.
    """

    op: str
    cases: int = 0
    erasures: int = 0
    kernels: list[str] = field(default_factory=list)
    gradient_order: int = 0
    imprecise: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        gradient = f"gradients to order {self.gradient_order}" if self.gradient_order else "no gradient"
        lines = [f"{self.op} passed: {self.cases} cases, {self.erasures} erasures, {gradient}"]
        for title, items in (("kernel", self.kernels), ("left unknown", self.imprecise), ("doubt", self.doubts)):
            lines += [f"  {title}: {item}" for item in items]
        return "\n".join(lines)


class _Effort(NamedTuple):
    """What to check of a case. The faults of one that is not `is_promised` are only doubts."""

    gradients: tuple[tuple[str, int], ...] = ((SYMBOLIC, 2),)
    is_thorough: bool = False
    has_odd_data: bool = False  # The sample's shapes, with values that a gradient may refuse, as a singular matrix.
    is_promised: bool = True


_EVERYTHING = _Effort(((KNOWN, 2), (SYMBOLIC, 2), (FED, 1), (UNRANKED, 1)), is_thorough=True)


class _Refused(Exception):
    """The op does not accept a case. The cause says why."""


class _Checker:
    def __init__(self, op_def: OpDef) -> None:
        self.report, self.gradients = Report(op_def.name), GradientChecker()
        rule = find_rule(GRADIENT_RULES, op_def)
        self.has_gradient = has_decomposition(op_def) if rule is None else rule.value.function is not None
        self.doubts: dict[str, str] = {}
        self.seen: dict[Hashable, Result | None] = {}
        self.max_output_size = math.inf  # An input may hold sizes, so a small change can ask for a vast result.
        self.needs_shapes = False  # The gradient cannot be built on symbolic dims.

    def check(self, case: Case, effort: _Effort) -> Result:
        try:
            if case.output_size > self.max_output_size:
                raise OpError("its result is too large to check")
            kernels = serving_kernels(case)
            if not kernels:
                raise OpError(f'no kernel serves it. Add one with @opreg.kernel("{case.op_def.name}")')
            result = check_kernels(case, tries_layouts=not effort.has_odd_data)
        except Fault:
            raise
        except KernelError as error:
            raise Fault("answer", error.message, "give one shape per declared output") from error
        except Exception as error:
            raise _Refused from error
        self.report.kernels += [name for name in map(str, kernels) if name not in self.report.kernels]
        self.report.erasures += check_shapes(case, result, effort.is_thorough)
        self.report.cases += 1
        for form, orders in effort.gradients if self.has_gradient else ():
            form = KNOWN if self.needs_shapes and form == SYMBOLIC else form
            try:
                self.gradients.check(case, result, form, orders, effort.is_thorough and form == KNOWN)
            except Fault as fault:
                if not fault.is_doubt and not (effort.has_odd_data and fault.kind == GRADIENT_RAISES):
                    raise
                self.needs_shapes |= form == SYMBOLIC and fault.kind == "building 1"
                where = "" if fault.kind.startswith("building") else f", in {case}"
                self.doubts.setdefault(fault.kind, fault.problem + where)
        return result

    def try_first(self, cases: Iterable[Case], effort: _Effort) -> list[tuple[Case, Result]]:
        """Checks the first of `cases` that the op accepts."""
        crash = None
        for case in cases:
            if (key := case.key) not in self.seen:
                self.seen[key] = None
                try:
                    self.seen[key] = self.check(case, effort)
                except _Refused as refusal:
                    if not isinstance(refusal.__cause__, OpError) and refusal.__cause__ is not None:
                        crash = crash or f"{describe_error(refusal.__cause__)}, in {case}"
                except Fault as fault:
                    if effort.is_promised:
                        raise self.failure(case, effort, fault) from fault.__cause__
                    self.doubts.setdefault(fault.kind, f"{fault.problem}, in {case}")
                    return []
            if (result := self.seen[key]) is not None:
                return [(case, result)]
        if crash:
            self.doubts.setdefault(crash.partition(":")[0], f"the op crashes with {crash}")
        return []

    def failure(self, case: Case, effort: _Effort, fault: Fault) -> AssertionError:
        tries = iter(range(_MAX_SHRINK_TRIES))
        while smaller := next(self._same_fault(case, effort, fault, tries), None):
            case, fault = smaller
        name = case.op_def.name
        return AssertionError(f"{name}: {fault.problem}\n  smallest failing case: {case}\n  likely fix: {fault.fix}")

    def _same_fault(
        self, case: Case, effort: _Effort, fault: Fault, tries: Iterator[int]
    ) -> Iterator[tuple[Case, Fault]]:
        for smaller, _ in zip(variants.smaller_cases(case), tries, strict=False):
            try:
                with suppress(_Refused):
                    self.check(smaller, effort)
            except Fault as again:
                if again.kind == fault.kind:
                    yield smaller, again

    def check_sample(self, case: Case) -> Result:
        try:
            result = self.seen[case.key] = self.check(case, _EVERYTHING)
        except Fault as fault:
            raise self.failure(case, _EVERYTHING, fault) from fault.__cause__
        except _Refused as refusal:
            problem = f"the sample does not run: {describe_error(refusal.__cause__ or refusal)}"
            fix = "correct the sample, or else the shape function or kernel that raised this"
            raise self.failure(case, _EVERYTHING, Fault("sample", problem, fix)) from refusal.__cause__
        return result

    def check_near(self, case: Case, result: Result) -> None:
        self.max_output_size = max(_MAX_OUTPUT_SIZE, 4 * sum(y.size for y in result.arrays))
        generic = variants.generic_values(case)
        runs = [(case, result), *self.try_first([generic], _Effort(((KNOWN, 2),)))]
        base = runs[-1][0]
        for other in variants.value_variants(case):
            runs += self.try_first([other], _Effort(has_odd_data=True))
        for ways in variants.size_variants(base):
            runs += self.try_first(ways, _Effort())
        for other in variants.attr_variants(base):
            self.try_first([other], _Effort(((KNOWN, 1),)))
        for other, is_promised in variants.dtype_variants(base):
            effort = _Effort(((KNOWN, 1),) * is_promised, is_promised=is_promised)
            has_own_kernel = any(k.types and k.checked for k in serving_kernels(other))
            if self.try_first([other], effort) and has_own_kernel:
                for ways in [*([near] for near in variants.value_variants(other)), *variants.size_variants(other)]:
                    self.try_first(ways, effort._replace(gradients=()))
        for other in variants.rank_variants(base):
            self.try_first([other], _Effort(((KNOWN, 1),), is_promised=False))
        self.report.imprecise = [] if case.op_def.stateful else find_imprecision(case, result, runs)


def check_op(op: Any, /, **sample: Any) -> Report:
    """Checks that an op's declaration, shape function, kernels and gradient agree, on `sample` and on cases near it.

    `op` is a name or an op's function, and `sample` gives inputs and attrs by name. A fault raises AssertionError
    with the smallest failing case and the likely fix.
    """
    __tracebackhide__ = True
    if isinstance(op, CustomOp):
        sample = op._raw_arguments(sample)
    op_def = getattr(op, "op_def", op)
    op_def = op_def if isinstance(op_def, OpDef) else get_op(op_def)
    return with_warnings("ignore", quietly(eagerly(_check)))(op_def, sample)


def _check(op_def: OpDef, sample: dict[str, Any]) -> Report:
    __tracebackhide__ = True
    checker, case = _Checker(op_def), Case.of_sample(op_def, sample)
    if op_def.name == core_ops.PLACEHOLDER:  # It is fed, never computed.
        case.specs  # noqa: B018
        return checker.report
    checker.check_near(case, checker.check_sample(case))
    report = checker.report
    report.gradient_order, report.doubts = checker.gradients.order, list(checker.doubts.values())
    idle = [str(k) for k in list_kernels(op_def.name) if k.version in (None, op_def.version)]
    report.doubts += [f"no case reached the kernel {name}" for name in idle if name not in report.kernels]
    return report
