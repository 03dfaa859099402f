"""The one inference for ops that run one of several bodies."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import Graph
from opreg.graph.body_inference import InferredBody, check_input_count, demand, infer_copy, record, rule_out
from opreg.schema.dtypes import DType, dtype_name
from opreg.shape_fns.rules.cases import Choice, cases, either, shared_requirements
from opreg.shapes import Condition, DimLike, InferenceContext, TensorSpec, Truth
from opreg.shapes.shape import is_wildcard


def truth_of(c: InferenceContext, spec: TensorSpec) -> Truth | None:
    """When the one element of a bool tensor is true; None if only a run will tell."""
    if c.is_run or spec.value is None or spec.value.size != 1 or spec.dtype is None or spec.dtype.kind != "b":
        return None
    truth = c.facts.reduce(spec.value.item())
    return verdict if c.is_plan and (verdict := c.decide(truth)) is not None else truth


def named_size(c: InferenceContext, most: DimLike | None = None, least: int = 0) -> DimLike:
    """A symbol for a size that data decides, named after the op."""
    return c.new_dim(f"{c.op_def.name.rpartition(':')[2].lower()}_n", most, least)


def check_result_count(body: Graph, count: int, what: str = "the body") -> None:
    if len(body.outputs) != count:
        raise InvalidArgumentError(f"{what} must give {count} results, got {len(body.outputs)}")


def infer_branches(
    c: InferenceContext,
    branches: Sequence[tuple[Graph, Truth | None]],
    inputs: Sequence[TensorSpec],
    dtypes: Sequence[DType | None],
) -> list[TensorSpec]:
    """The results of an op that runs just one branch: each under its condition, which is None where data decides."""
    for body, _ in branches:
        check_input_count(body, len(inputs))
        check_result_count(body, len(dtypes), "a branch")
    if c.is_run:  # Each call of a body checks itself.
        return [TensorSpec(None, dtype) for dtype in dtypes]
    possible = [infer_copy(c, body, inputs, when, given=True) for body, when in branches if when is not False]
    working = _bind(c, possible)
    _check_dtypes(possible, dtypes)

    @cache
    def size_for(first: DimLike, second: DimLike) -> DimLike:
        return named_size(c)

    def named(spec: TensorSpec) -> TensorSpec:
        return spec.with_shape(spec.shape.map(lambda dim: named_size(c) if is_wildcard(dim) else dim))

    *earlier, last = working
    results = last.visible_results()
    for branch in reversed(earlier):
        choice = Choice(branch.condition) if isinstance(branch.condition, Condition) else Choice(None, object())
        for position, (a, b) in enumerate(zip(branch.visible_results(), results, strict=True)):
            results[position] = either(choice, a, b, size_for)
            if c.is_check and None not in (a.shape.rank, b.shape.rank) and a.shape.rank != b.shape.rank:
                results[position].content = cases(choice, named(a), named(b))
        size_for.cache_clear()
    return list(map(named, results))


def _bind(c: InferenceContext, possible: Sequence[InferredBody]) -> list[InferredBody]:
    """Tells the node what its branches demand, and gives those that can run."""
    for branch in possible:
        record(c, branch)
    working = [branch for branch in possible if branch.failure is None]
    for branch in possible:
        runs = False if branch.condition is None else branch.condition
        if branch.failure is not None:
            rule_out(c, branch.failure, runs if working else True)
            continue
        for requirement in branch.requirements():
            demand(c, requirement, True if len(working) == 1 else runs)
    if len(working) > 1:
        for requirement in shared_requirements([list(branch.requirements()) for branch in working]):
            demand(c, requirement, True)
    c.requirements[:] = dict.fromkeys(c.requirements)
    return working


def _check_dtypes(branches: Sequence[InferredBody], declared: Sequence[DType | None]) -> None:
    for dtype, *specs in zip(declared, *(branch.results for branch in branches), strict=True):
        found = list(dict.fromkeys(spec.dtype for spec in specs if spec.dtype is not None))
        if len(found) > 1:
            raise DTypeError(f"the branches give {dtype_name(found[0])} and {dtype_name(found[1])}")
        if found and dtype is not None and found[0] != dtype:
            raise DTypeError(f"a branch must give {dtype_name(dtype)}, got {dtype_name(found[0])}")
