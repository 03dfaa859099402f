"""Shape functions, gradient makers, decompositions, rewrites and costs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import attrs

from opreg.registry.ops import OpLike, attachment_target, layers_for, new_table, op_name
from opreg.registry.store import Entry, Origin, Table, definition_of
from opreg.schema.op_def import OpDef

Rule: TypeAlias = Callable[..., Any]  # Written by users, so whoever calls one checks what it gives.
CostKind: TypeAlias = Literal["plain", "view", "branches", "loop"]
F = TypeVar("F", bound=Rule)
T = TypeVar("T")


class Decorator(Protocol):
    def __call__(self, function: F, /) -> F: ...


@attrs.frozen
class ShapeRule:
    function: Rule
    moves: tuple[str, ...]
    folds: bool


@attrs.frozen
class GradientRule:
    function: Rule | None  # None: not differentiable.
    takes_slices: bool = False


@attrs.frozen
class CostRule:
    """A "view" shares its first input's memory. Ops of "branches" run one of their bodies, and a "loop" repeats one."""

    function: Rule
    kind: CostKind = "plain"


SHAPE_RULES: Table[ShapeRule] = new_table(is_for_runs=False)
GRADIENT_RULES: Table[GradientRule] = new_table()
DECOMPOSITIONS: Table[Rule] = new_table()
INHERITED_SHAPE_RULES: Table[ShapeRule] = new_table()  # One for each decomposition.
REWRITES: Table[Rule] = new_table()
# Not by `new_table`: giving an op one of these does not take over its name.
ONNX_FORMS: Table[Rule] = Table(is_for_runs=True)  # Like decompositions, but towards ONNX's ops.
BATCHING_RULES: Table[Rule] = Table(is_for_runs=True)  # The built-in ones come with `opreg.ops.batching`.
COSTS: Table[CostRule] = Table(is_for_runs=True)
FORMS_DOMAIN = "opreg.export"  # Only an export loads the forms.
NUMPY_DOMAIN = "opreg.numpy"  # It has no ops: it loads NumPy's functions on tensors.


def attach(table: Table[T], what: str, op: OpLike, key: Hashable, rule: T, function: object, replace: bool) -> None:
    origin, op = Origin.of_caller(), op_name(op)
    attachment_target(op, None, origin)
    table.add(op, key, Entry(rule, origin, definition_of(function)), f"{what} of {op}", replace)


def find_rule(table: Table[T], op_def: OpDef) -> Entry[T] | None:
    """The rule with the highest `since` that the op's version has reached. A program's wins over a default."""
    for entries in layers_for(table, op_def):
        if reached := [since for since in entries if since <= op_def.version]:
            return entries[max(reached)]
    return None


def find_shape_rule(op_def: OpDef) -> Entry[ShapeRule] | None:
    """The op's own shape function, or else the one that its decomposition gives it."""
    return find_rule(SHAPE_RULES, op_def) or find_rule(INHERITED_SHAPE_RULES, op_def)


def all_entries(table: Table[T], op_def: OpDef) -> list[Entry[T]]:
    """For what an op may have several of, in the order they were registered."""
    layers = layers_for(table, op_def)
    return list({key: entry for entries in reversed(layers) for key, entry in entries.items()}.values())


def shape_fn(
    op: OpLike, *, since: int = 0, moves: Sequence[str] = (), folds: bool = True, replace: bool = False
) -> Decorator:
    """Attaches a function from an `InferenceContext` to a `Shape` or `TensorSpec` per output, from version `since` on.

    Where a pure op `folds`, small outputs of constant inputs get their values from its reference kernel. The inputs
    named in `moves` may be symbolic for that, because the kernel only moves their elements.
    """

    def register(function: F) -> F:
        rule = ShapeRule(function, tuple(moves), folds)
        attach(SHAPE_RULES, "the shape function", op, since, rule, function, replace)
        return function

    return register


def gradient(op: OpLike, *, since: int = 0, takes_slices: bool = False, replace: bool = False) -> Decorator:
    """Attaches a gradient maker: from `(op, *output_grads)` to one entry per input, None where there is no gradient.

    Output gradients are dense unless it `takes_slices`, and zeros for float outputs that nothing used. For an op with
    bodies, one more entry lists the gradients of `op.captures`.
    """

    def register(function: F) -> F:
        attach(GRADIENT_RULES, "the gradient", op, since, GradientRule(function, takes_slices), function, replace)
        return function

    return register


def not_differentiable(*ops: OpLike, replace: bool = False) -> None:
    """Says that no gradient flows through these ops."""
    for op in ops:
        attach(GRADIENT_RULES, "the gradient", op, 0, GradientRule(None), not_differentiable, replace)


def batching(op: OpLike, *, since: int = 0, replace: bool = False) -> Decorator:
    """Attaches the rule for `vmap`: from a `Batch` to the op's outputs for all examples, stacked on a first axis.

    Where the rule gives None, the op is batched as if it had no rule.
    """

    def register(function: F) -> F:
        rule: Rule = function
        attach(BATCHING_RULES, "the batching rule", op, since, rule, function, replace)
        return function

    return register


def rewrite(op: OpLike, *, replace: bool = False) -> Decorator:
    """Attaches a rule from a node to what replaces its outputs, or None.

    It must fire only on what is proven, and keep every error that depends on data.
    """

    def register(function: F) -> F:
        rule: Rule = function
        attach(REWRITES, "this rewrite", op, (function.__module__, definition_of(function)), rule, function, replace)
        return function

    return register


def cost(op: OpLike, *, since: int = 0, replace: bool = False) -> Decorator:
    """Attaches a function from a node to its multiply-adds, as an int or a `Dim`, from version `since` on.

    They are those of matrix products and convolutions, so an op that has neither gives 0. Without a cost of its own,
    an op has that of its decomposition.
    """

    def register(function: F) -> F:
        attach(COSTS, "the cost", op, since, CostRule(function), function, replace)
        return function

    return register
