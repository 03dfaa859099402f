"""`check_op`: which cases are made from a sample, and what is checked of each."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import attrs
import numpy as np

from opreg.custom import CustomOp
from opreg.graph import core_ops
from opreg.graph.scopes import eagerly
from opreg.isolation import quietly, with_warnings
from opreg.registry.kernels import list_kernels
from opreg.registry.ops import get_op
from opreg.registry.rules import GRADIENT_RULES, find_rule
from opreg.schema.op_def import OpDef
from opreg.testing import extremes, far_checks, fixes, integer_variants, variants
from opreg.testing.cases import Case
from opreg.testing.faults import Fault, describe_error
from opreg.testing.gradient_checks import FED, GRADIENT_RAISES, KNOWN, SYMBOLIC, UNRANKED, GradientChecker
from opreg.testing.kernel_checks import Result, check_kernels, serving_kernels
from opreg.testing.report import Report
from opreg.testing.rule_checks import check_rules
from opreg.testing.shape_checks import check_shapes, find_imprecision
from opreg.testing.trials import Refused, Trials
from opreg.testing.watchdog import Endless
from opreg.transforms.decomposition import has_decomposition

_MAX_OUTPUT_SIZE = 20_000
_MAX_SWEPT_SIZE = 32  # Of one input. The sweep gains points from a larger case, but looks at only so many.

Run = tuple[Case, Result]


@attrs.frozen
class _Effort:
    """What to check of a case. The faults of one that is not `is_promised` are only doubts."""

    gradients: tuple[tuple[str, int], ...] = ((SYMBOLIC, 2),)
    is_thorough: bool = False
    has_odd_data: bool = False  # The sample's shapes, with values that a gradient may refuse, as a singular matrix.
    is_promised: bool = True
    is_far: bool = False
    formula_fix: str = fixes.GRADIENT_FORMULA  # For a gradient that was right on the cases before.


_EVERYTHING = _Effort(((KNOWN, 2), (SYMBOLIC, 2), (FED, 1), (UNRANKED, 1)), is_thorough=True)
_PARTITION = _Effort(((SYMBOLIC, 1),), formula_fix=fixes.GRADIENT_ROWS)
_SWEEP = _Effort(((SYMBOLIC, 1),), has_odd_data=True, is_far=True, formula_fix=fixes.GRADIENT_PIECES)


class _Checker:
    def __init__(self, op_def: OpDef) -> None:
        self.trials, self.gradients = Trials(op_def.name), GradientChecker()
        self.report = self.trials.report
        rule = find_rule(GRADIENT_RULES, op_def)
        self.inherits_gradient = rule is None and has_decomposition(op_def)
        self.has_gradient = self.inherits_gradient or (rule is not None and rule.value.function is not None)
        self.has_own_gradient = rule is not None and not rule.origin.is_default
        self.seen: dict[Hashable, Result | None] = {}
        self.needs_shapes = False  # The gradient cannot be built on symbolic dims.

    def check(self, case: Case, effort: _Effort) -> Result:
        tries_layouts, tries_refusals = not effort.has_odd_data, not self.trials.is_shrinking
        result = self.trials.run_kernels(case, lambda case: check_kernels(case, tries_layouts, tries_refusals))
        self.report.kernels += [name for name in map(str, serving_kernels(case)) if name not in self.report.kernels]
        self.report.erasures += check_shapes(case, result, effort.is_thorough)
        self.report.cases += 1
        self.check_gradients(case, result, effort)
        return result

    def check_gradients(self, case: Case, result: Result, effort: _Effort) -> None:
        for form, orders in effort.gradients if self.has_gradient else ():
            form = KNOWN if self.needs_shapes and form == SYMBOLIC else form
            try:
                self.gradients.check(case, result, form, orders, effort.is_thorough and form == KNOWN, effort.is_far)
            except Fault as fault:
                is_excused = effort.has_odd_data and fault.kind == GRADIENT_RAISES
                is_excused |= effort.is_far and self.inherits_gradient and fault.fix == fixes.GRADIENT_NOT_FINITE
                if not fault.is_doubt and not is_excused:
                    fault.fix = effort.formula_fix if fault.fix == fixes.GRADIENT_FORMULA else fault.fix
                    if self.inherits_gradient and fault.kind in ("gradient 1", "gradient 2"):
                        fault.fix = fixes.BY_PARTS
                    raise
                self.needs_shapes |= form == SYMBOLIC and fault.kind == "building 1"
                self.trials.doubt(fault.kind, fault.problem, None if fault.kind.startswith("building") else case)

    def check_once(self, case: Case, effort: _Effort) -> Result:
        if (key := case.key) not in self.seen:
            self.seen[key] = None
            self.seen[key] = self.check(case, effort)
        elif self.trials.is_shrinking:
            return self.check(case, effort)
        if (result := self.seen[key]) is None:
            raise Refused
        return result

    def try_first(self, cases: Iterable[Case], effort: _Effort) -> list[Run]:
        """Checks the first of `cases` that the op accepts."""
        run = self.trials.first_accepted(cases, partial(self.check_once, effort=effort), effort.is_promised)
        return [run] if run else []

    def check_sample(self, case: Case) -> Result:
        check = partial(self.check_once, effort=_EVERYTHING)
        try:
            return check(case)
        except Fault as fault:
            raise self.trials.failure(case, check, fault) from fault.__cause__
        except Refused as refusal:
            problem = f"the sample does not run: {describe_error(refusal.__cause__ or refusal)}"
            raise self.trials.failure(case, check, Fault("sample", problem, fixes.SAMPLE)) from refusal.__cause__

    def check_all(self, case: Case) -> None:
        result = self.check_sample(case)
        self.trials.max_output_size = max(_MAX_OUTPUT_SIZE, 4 * sum(y.size for y in result.arrays))
        runs = [(case, result), *self.try_first([variants.generic_values(case)], _Effort(((KNOWN, 2),)))]
        base = runs[-1][0]
        bounded: set[int] = set()
        with suppress(Endless):  # First, since other sizes would take a kernel that trusts indices far out of bounds.
            bounded = far_checks.check_boundaries(self.trials, base)
        self.check_partitions(base)
        for other in variants.value_variants(case):
            runs += self.try_first([other], _Effort(has_odd_data=True))
        resized = [run for ways in variants.size_variants(base) for run in self.try_first(ways, _Effort())]
        others = [
            run for other in variants.attr_variants(base) for run in self.try_first([other], _Effort(((KNOWN, 1),)))
        ]
        retyped = self.check_dtypes(base)
        for other in variants.rank_variants(base):
            self.try_first([other], _Effort(((KNOWN, 1),), is_promised=False))
        self.report.imprecise = [] if case.op_def.stateful else find_imprecision(case, result, runs + resized)
        check_rules(self.trials, base, [case for case, _ in resized], [case for case, _ in others])
        if case.op_def.graph_attrs:  # A body may loop for ever, and its ops have checks of their own.
            return
        with suppress(Endless):
            for typed in [base, *retyped]:
                far_checks.check_extremes(self.trials, typed, bounded)
                far_checks.check_long_axes(self.trials, typed)
            far_checks.check_precision(self.trials, base)
        with suppress(Endless):
            self.sweep_gradient([base, *(case for case, _ in resized)])
            for other, _ in others if not self.inherits_gradient else ():
                self.sweep_gradient([other])

    def check_partitions(self, case: Case) -> None:
        for position in integer_variants.integer_positions(case):
            others = list(integer_variants.repartitioned(case, position))
            runs = [run for other in others for run in self.try_first([other], _PARTITION)]
            with suppress(Endless):
                far_checks.check_empty_rows(self.trials, position, others, runs)

    def check_dtypes(self, case: Case) -> list[Case]:
        """Gives the case in each other dtype that is to be tried on extreme values."""
        promised = []
        for other, is_promised in variants.dtype_variants(case):
            effort = _Effort(((KNOWN, 1),) * is_promised, is_promised=is_promised)
            if not self.try_first([other], effort):
                continue
            # float16 has so little range that sound formulas overflow, so it must have a kernel of its own.
            is_half = any(x.dtype == np.float16 for x in other.arrays)
            if is_promised and (not is_half or any(k.types for k in serving_kernels(other))):
                promised.append(other)
            if any(k.types and k.checked for k in serving_kernels(other)):
                for ways in [*([near] for near in variants.value_variants(other)), *variants.size_variants(other)]:
                    self.try_first(ways, attrs.evolve(effort, gradients=()))
        return promised

    def sweep_gradient(self, cases: list[Case]) -> None:
        """Across the domain, on the largest of `cases`, and in float64 if the op has that."""
        if not self.gradients.order or cases[0].op_def.stateful:
            return
        small = [case for case in cases if max(x.size for x in case.arrays) <= _MAX_SWEPT_SIZE]
        case = max(small or cases[:1], key=lambda case: case.size)
        if (wide := variants.with_width(case, 8)) and self.try_first([wide], _Effort(((SYMBOLIC, 1),))):
            case = wide

        # opreg's gradients are made of ops that each have a sweep of their own.
        effort = (
            attrs.evolve(_SWEEP, gradients=((SYMBOLIC, self.gradients.order),)) if self.has_own_gradient else _SWEEP
        )

        def check(case: Case) -> Result:
            result = self.trials.run_kernels(case, far_checks.moderate_result)
            self.check_gradients(case, result, effort)
            self.report.cases += 1
            return result

        for ways in extremes.domain_sweep(case) if case.has_fixed_shapes and extremes.float_positions(case) else ():
            self.trials.first_accepted(ways, check, notes_crash=False)


def check_op(op: Any, /, **sample: Any) -> Report:
    """Checks that an op's declaration, shape function, kernels and rules agree, on `sample` and on cases made from it.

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
    checker.check_all(case)
    report = checker.report
    report.gradient_order, report.doubts = checker.gradients.order, list(checker.trials.doubts.values())
    idle = [str(k) for k in list_kernels(op_def.name) if k.version in (None, op_def.version)]
    report.doubts += [f"no case reached the kernel {name}" for name in idle if name not in report.kernels]
    return report
