"""A tensor that is one of two: what both have, and each by itself where that would say too little."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import attrs

from opreg.errors import OpError
from opreg.graph.body_inference import demand, symbols_in
from opreg.registry.binding import flatten_args, freeze, map_args
from opreg.registry.inference import Alternatives
from opreg.shape_fns.rules.sequences import Items, common_shape, sequence
from opreg.shape_fns.values.choices import select
from opreg.shape_fns.values.tensors import holds_sizes, object_array
from opreg.shapes import Condition, DimLike, InferenceContext, Requirement, Shape, TensorSpec, is_provably_equal, negate
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import is_same, unknown, wildcard
from opreg.shapes.shape import is_wildcard
from opreg.shapes.spec import settle_value

_MOST_CHOICES = 3  # Among one node's inputs. Each doubles the work.


@attrs.frozen
class Choice:
    """Takes the first of two where `condition` holds. If data decides, it is None, and `key` tells choices apart."""

    condition: Condition | None
    key: Hashable = None


@attrs.frozen(eq=False)
class Cases(Alternatives):
    """PyTorch exports `squeeze(1)` as an If whose branches differ in rank, and a later node often allows only one."""

    choice: Choice
    specs: tuple[TensorSpec, TensorSpec]

    @property
    def symbols(self) -> frozenset[Symbol]:
        deciding = frozenset() if self.choice.condition is None else self.choice.condition.symbols
        return deciding.union(*map(symbols_in, self.specs))

    def map(self, function: Callable[[DimLike], DimLike]) -> None:
        return None  # Each run of a body chooses anew.

    def infer_each(self, c: InferenceContext, infer_one: Callable[[InferenceContext], list[Any]]) -> list[Any]:
        choices = {spec.content.choice for spec in flatten_args(c.specs) if isinstance(spec.content, Cases)}
        if len(choices) > _MOST_CHOICES:
            c.specs = map_args(_without_cases, c.specs)
            return infer_one(c)
        condition = self.choice.condition
        conditions = [False, False] if condition is None else [condition, negate(condition)]
        survivors: list[tuple[InferenceContext, list[Any]]] = []
        for side in (0, 1):
            case = self._context(c, side)
            try:
                survivors.append((case, infer_one(case)))
            except OpError as error:
                if side == 1 and not survivors:
                    raise
                c.require(negate(conditions[side]), error.message)
        for case, _ in survivors:
            c.warnings += [warning for warning in case.warnings if warning not in c.warnings]
            c.values_read |= case.values_read
            c.has_effects |= case.has_effects
        if len(survivors) == 1:
            ((case, outputs),) = survivors
            c.requirements += case.requirements
            c.data_errors += case.data_errors
            return outputs
        for (case, _), runs in zip(survivors, conditions, strict=True):
            for requirement in case.requirements:
                demand(c, requirement, runs)
            for problem in case.data_errors:
                c.warnings.append(f"it fails after one of the branches that give its input: {problem}")
        c.requirements += shared_requirements([case.requirements for case, _ in survivors])
        (_, first), (_, second) = survivors
        others = iter(flatten_args(second))
        outputs = map_args(lambda spec: self._either(spec, next(others)), first)
        for spec in flatten_args(outputs):
            spec.facts = c.facts
        return outputs

    def _context(self, c: InferenceContext, side: int) -> InferenceContext:
        def pick(spec: TensorSpec) -> TensorSpec:
            if not isinstance(spec.content, Cases) or spec.content.choice != self.choice:
                return spec
            chosen = spec.content.specs[side]
            picked = chosen.with_shape(chosen.shape)
            condition = self.choice.condition
            holds = negate(condition) if condition is not None and side else condition
            picked.facts = spec.facts.given([holds] if isinstance(holds, Condition) else [])
            return picked

        case = copy.copy(c)
        case.specs = map_args(pick, c.specs)
        case.requirements, case.warnings, case.data_errors, case.values_read = [], [], [], set()
        return case

    def _either(self, a: TensorSpec, b: TensorSpec) -> TensorSpec:
        spec = either(self.choice, a, b, lambda *_: unknown())
        is_same_spec = a.shape.is_provably_equal(b.shape) and freeze(a.value) == freeze(b.value)
        if not is_same_spec and None not in (a.shape.rank, b.shape.rank):
            spec.content = cases(self.choice, a, b)
        return spec


def cases(choice: Choice, a: TensorSpec, b: TensorSpec) -> Cases:
    return Cases(choice, (_without_cases(a), _without_cases(b)))


def _without_cases(spec: TensorSpec) -> TensorSpec:
    return TensorSpec.of(spec.shape, spec.dtype, spec.value) if isinstance(spec.content, Cases) else spec


def shared_requirements(lists: Sequence[Sequence[Requirement]]) -> list[Requirement]:
    """What each of several alternatives demands, and which so holds whichever is taken."""
    demanded = [{r.condition for r in requirements if not r.is_assumption} for requirements in lists]
    everywhere = set.intersection(*demanded)
    return list({r.condition: r for r in lists[0] if r.condition in everywhere and not r.is_assumption}.values())


def either(choice: Choice, a: TensorSpec, b: TensorSpec, new_size: Callable[[DimLike, DimLike], DimLike]) -> TensorSpec:
    """What is true of a tensor that is `a` or `b`. `new_size` stands for one of two sizes, if data decides which."""
    dtype = b.dtype if a.dtype is None else a.dtype
    if isinstance(a.content, Items) and isinstance(b.content, Items):
        length = a.content.length if is_provably_equal(a.content.length, b.content.length) else wildcard()
        return sequence(Items(a.content.dtype, length, common_shape(a.content.each, b.content.each)))
    if a.shape.dims is None or a.shape.rank != b.shape.rank:
        return TensorSpec(None, dtype)

    def choose(x: DimLike, y: DimLike) -> DimLike | None:
        if is_wildcard(x) or is_wildcard(y):
            return None
        if is_same(x, y) or is_provably_equal(x, y):
            return x
        return None if choice.condition is None else select(choice.condition, x, y)

    dims = [new_size(x, y) if (dim := choose(x, y)) is None else dim for x, y in zip(a.shape, b.shape, strict=True)]
    value = None
    if a.value is not None and b.value is not None and a.value.shape == b.value.shape and holds_sizes(dtype):
        value = object_array(list(map(choose, a.value.ravel().tolist(), b.value.ravel().tolist())), a.value.shape)
    return TensorSpec.of(Shape.of(tuple(dims)), dtype, None if value is None else settle_value(value, dtype))
