"""`Request`: what a plan is to compute, and from what."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import attrs

from opreg.errors import InvalidArgumentError, NotFoundError
from opreg.graph import Node, Tensor, core_ops
from opreg.graph.copying import ancestors
from opreg.passes import PLAN_PASSES, Pass
from opreg.registry.kernels import kernels_of
from opreg.registry.rules import REWRITES, all_entries
from opreg.schema.arrays import Array
from opreg.shapes import TensorSpec
from opreg.transforms.decomposition import has_decomposition


@attrs.frozen(eq=False)
class Request:
    """`targets` are nodes to run for their effects. `specs` overrides what the `fed` placeholders declare.

    The results are a list, or the result alone if it `is_single`. If it `owns_results`, none is a constant or a view of
    a feed.
    """

    fetches: Sequence[Tensor]
    targets: Sequence[Node]
    fed: Sequence[Tensor]
    specs: Sequence[TensorSpec] | None = None
    passes: Sequence[Pass] = PLAN_PASSES
    owns_results: bool = True
    is_single: bool = False

    def nodes(self) -> list[Node]:
        """The nodes between the feeds and the results, which must all be able to run."""
        fed = {tensor.op for tensor in self.fed}
        roots = [*(tensor.op for tensor in self.fetches), *self.targets]
        nodes = [node for node in ancestors(roots, fed) if node not in fed]
        _check_runnable(nodes)
        return nodes


class Runner(Protocol):
    def run(self, arrays: Sequence[Array]) -> Any: ...

    def bind(self, shapes: tuple[tuple[int, ...], ...]) -> Callable[..., Any]: ...


# How a step that holds a graph of its own, a body or a decomposition, gets a plan for it.
MakeRunner: TypeAlias = Callable[[Request], Runner]


def _is_unsupported(node: Node) -> bool:
    op_def = node.op_def
    if not op_def.is_opaque or node.error is not None:
        return False
    return not (kernels_of(op_def) or has_decomposition(op_def) or all_entries(REWRITES, op_def))


def _check_runnable(nodes: Sequence[Node]) -> None:
    opaque = [node for node in nodes if node.op_def.is_opaque]
    if any(map(_is_unsupported, opaque)):
        unknown = {n.type for node in nodes for n in node.graph.with_inner_nodes(node) if _is_unsupported(n)}
        raise NotFoundError(f"this run needs ops that are not supported: {', '.join(sorted(unknown))}")
    if unfed := [repr(node.flat_outputs[0].name) for node in nodes if node.type == core_ops.PLACEHOLDER]:
        raise InvalidArgumentError(f"this run needs a feed for {', '.join(unfed)}")
    for node in opaque:
        if node.error is not None:
            raise node.error.with_traceback(None)
