"""Holds the shapes that a file claims for its tensors against the inferred ones."""

from __future__ import annotations

from collections.abc import Iterator

from opreg.graph.graph import Graph
from opreg.graph.node import Tensor
from opreg.printable import listed
from opreg.shapes.algebra import substitute
from opreg.shapes.conditions import equal
from opreg.shapes.dim import Dim, DimLike, symbols_of
from opreg.shapes.requirements import Solver
from opreg.shapes.spec import TensorSpec


def stale_annotations(graph: Graph, solver: Solver) -> Iterator[tuple[str, str]]:
    """At most one node and message, since a stale shape is usually one of hundreds. `solver` holds what is known."""
    sizes = {symbol for tensor in graph.inputs for symbol in tensor.shape.symbols}

    def is_stale(claimed: DimLike, inferred: DimLike) -> bool:
        claimed = substitute(claimed, graph.symbols.named)
        if not symbols_of(claimed) <= sizes:
            return False  # A name that no input has claims nothing.
        verdict = solver.reduce(equal(claimed, inferred))[0]
        if isinstance(verdict, bool):
            return not verdict
        # Two expressions may be equal without a proof, but a number or a name is not another input's size.
        inferred = solver.resolve(inferred)
        is_plain = isinstance(claimed, int) or claimed.as_symbol is not None
        is_free = isinstance(inferred, Dim) and inferred.symbols <= sizes
        return is_plain and is_free and (isinstance(claimed, int) or getattr(inferred, "as_symbol", None) is not None)

    def differs(claim: TensorSpec, tensor: Tensor) -> bool:
        if claim.dtype is not None and tensor.dtype is not None and claim.dtype != tensor.dtype:
            return True
        a, b = claim.shape.dims, tensor.shape.dims
        return a is not None and b is not None and (len(a) != len(b) or any(map(is_stale, a, b)))

    claims = [(name, claim, graph.tensor_names.get(name)) for name, claim in graph.annotations.items()]
    stale = [(name, claim, t) for name, claim, t in claims if t is not None and differs(claim, t)]
    if stale:
        stale.sort(key=lambda item: item[2].op.index)
        facts = [f"{name!r} is annotated {claim}, but is {t.spec}" for name, claim, t in stale]
        yield stale[0][2].op.name, f"stale annotations in the file: {listed(facts, separator='; ')}"
