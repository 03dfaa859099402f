"""Shape functions, gradient makers and rewrites."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

from opreg.registry.ops import OpLike, attachment_target, op_name
from opreg.registry.plugins import load_for
from opreg.registry.store import Entry, Origin, Table, definition_of
from opreg.schema.op_def import OpDef

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


class ShapeRule(NamedTuple):
    function: Callable[..., Any]
    moves: tuple[str, ...]
    folds: bool


class GradientRule(NamedTuple):
    function: Callable[..., Any] | None  # None: not differentiable.
    takes_slices: bool = False


SHAPE_RULES: Table[ShapeRule] = Table()
GRADIENT_RULES: Table[GradientRule] = Table()
REWRITES: Table[Callable[..., Any]] = Table()


def _attach(table: Table[T], what: str, op: OpLike, key: Hashable, rule: T, function: Any, replace: bool) -> None:
    origin, op = Origin.of_caller(), op_name(op)
    attachment_target(op, None, origin)
    table.add(op, key, Entry(rule, origin, definition_of(function)), f"{what} of {op}", replace)


def find_rule(table: Table[T], op_def: OpDef) -> Entry[T] | None:
    """The rule with the highest `since` that the op's version has reached."""
    load_for(op_def.name)
    entries = table.entries(op_def.name)
    if len(entries) == 1 and 0 in entries:
        return entries[0]
    since = max((since for since in entries if since <= op_def.version), default=None)
    return None if since is None else entries[since]


def shape_fn(
    op: OpLike, *, since: int = 0, moves: Sequence[str] = (), folds: bool = True, replace: bool = False
) -> Callable[[F], F]:
    """Attaches a function from an `InferenceContext` to a `Shape` or `TensorSpec` per output, from version `since` on.

    Where a built-in op `folds`, small outputs of constant inputs get their values from its reference kernel. The
    inputs named in `moves` may be symbolic for that, because the kernel only moves their elements.
    """

    def register(function: F) -> F:
        rule = ShapeRule(function, tuple(moves), folds)
        _attach(SHAPE_RULES, "the shape function", op, since, rule, function, replace)
        return function

    return register


def gradient(op: OpLike, *, since: int = 0, takes_slices: bool = False, replace: bool = False) -> Callable[[F], F]:
    """Attaches a gradient maker: from `(op, *output_grads)` to one entry per input, None where there is no gradient.

    Output gradients are dense unless it `takes_slices`, and zeros for float outputs that nothing used.
    """

    def register(function: F) -> F:
        _attach(GRADIENT_RULES, "the gradient", op, since, GradientRule(function, takes_slices), function, replace)
        return function

    return register


def not_differentiable(*ops: OpLike, replace: bool = False) -> None:
    """Says that no gradient flows through these ops."""
    for op in ops:
        _attach(GRADIENT_RULES, "the gradient", op, 0, GradientRule(None), not_differentiable, replace)


def rewrite(op: OpLike, *, replace: bool = False) -> Callable[[F], F]:
    """Attaches a rule from a node to what replaces its outputs, or None.

    It must fire only on what is proven, and keep every error that depends on data.
    """

    def register(function: F) -> F:
        key = function.__module__, definition_of(function)
        rule: Callable[..., Any] = function
        _attach(REWRITES, "this rewrite", op, key, rule, function, replace)
        return function

    return register
