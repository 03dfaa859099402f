"""`cost`, and the questions that its answer takes."""

from __future__ import annotations

import bisect
import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

import attrs

from opreg.analysis.checking import as_graph
from opreg.analysis.costs.counting import Counting, Gap, NodeCost
from opreg.analysis.costs.formulas import at_sizes, largest, total
from opreg.analysis.costs.memory import Peak, with_peak
from opreg.analysis.costs.parameters import parameter_bytes
from opreg.analysis.costs.sizes import Vocabulary, consequences
from opreg.analysis.costs.units import parse_bytes
from opreg.analysis.inputs import as_texts, assumed_conditions, narrowed, shapes_and_flags
from opreg.errors import DTypeError, InvalidArgumentError, NotFoundError, NotKnownError, ShapeError, did_you_mean
from opreg.graph import Graph
from opreg.graph.composite import leaves_of
from opreg.graph.interface import output_values
from opreg.graph.weights import is_initializer
from opreg.printable import listed
from opreg.shapes import DimLike, Requirement, ShapeLike, Truth, bounds
from opreg.shapes.dim import of_atom, symbols_of
from opreg.shapes.forcing import untraced

if TYPE_CHECKING:
    from opreg.formats import Source

_LARGEST_SIZE = 2**62
_MOST_REFUSED = 4096  # Sizes below the largest that fits, which are tried for one that the model takes.


@attrs.frozen(kw_only=True)
class Cost:
    """What a model costs. Each figure is an int, or a `Dim` in the sizes that are still open.

    `macs` counts the multiply-adds of matrix products and convolutions; unless it `is_exact`, data decides and it is
    the worst case. `nodes` has them by node. It leaves out the nodes in `uncounted`, and `peak_bytes` leaves out the
    results of those in `unsized`. With `failures`, the model cannot run at all. `names` has every size that `at` takes,
    and `sizes` those that it has fixed.
    """

    macs: DimLike
    parameter_bytes: int
    peaks: Sequence[Peak] = attrs.field(repr=False)
    is_exact: bool
    nodes: Sequence[NodeCost] = attrs.field(repr=False)
    uncounted: Sequence[Gap]
    unsized: Sequence[Gap]
    failures: Sequence[Gap]
    names: Mapping[str, str] = attrs.field(repr=False)
    requirements: Sequence[Requirement] = attrs.field(repr=False)
    sizes: Mapping[str, int] = attrs.field(factory=dict)

    @property
    def peak_bytes(self) -> DimLike:
        """The most that inputs, outputs and the tensors between them take at once, with no op fused."""
        return largest(peak.bytes for peak in self.peaks)

    @untraced
    def at(self, /, **sizes: int) -> Cost:
        """With these sizes put in, and those that follow from them. It raises if the model refuses them."""
        given = {**self.sizes, **{name: self._checked(name, size) for name, size in sizes.items()}}
        found = consequences(self.requirements, given)
        if (broken := found.broken) is not None:
            where = f" at {broken.node!r}" if broken.node else ""
            raise ShapeError(f"the model refuses {sizes_text(given)}: it requires {broken}{where}")
        put_in = cache(lambda dim: at_sizes(dim, found.sizes))
        peaks: list[Peak] = []
        for peak in self.peaks:
            peaks = with_peak(peaks, Peak(peak.node, put_in(peak.bytes)))
        nodes = [attrs.evolve(node, macs=put_in(node.macs)) for node in self.nodes]
        return attrs.evolve(self, macs=put_in(self.macs), peaks=peaks, nodes=nodes, sizes=found.sizes)

    def total_bytes(self) -> int:
        """Parameters and peak together. It raises unless every size is fixed, and every tensor's is known."""
        return self._bytes_at(self.sizes)

    def _bytes_at(self, sizes: Mapping[str, int]) -> int:
        if self.unsized:
            nodes = listed([f"{gap.op} {gap.node!r}" for gap in self.unsized])
            raise NotKnownError(f"the memory is not known, since the results of {nodes} have no known size")
        peaks = [at_sizes(peak.bytes, sizes) for peak in self.peaks]
        if missing := sorted({str(symbol.name) for peak in peaks for symbol in symbols_of(peak)}):
            raise NotKnownError(f"the memory also depends on {', '.join(missing)}, which must be given")
        return self.parameter_bytes + max(map(int, peaks))

    def _check_name(self, name: str) -> None:
        if name not in self.names:
            hint = did_you_mean(name, self.names) or f"; it has {', '.join(self.names) or 'only fixed ones'}"
            raise NotFoundError(f"the model has no size named {name!r:.100}{hint}")

    def _checked(self, name: str, size: int) -> int:
        self._check_name(name)
        if isinstance(size, bool) or not hasattr(size, "__index__"):
            raise DTypeError(f"{name} must be an int, got {size!r:.100}")
        if size < 0:
            raise InvalidArgumentError(f"{name} cannot be negative, got {size}")
        if self.sizes.get(name, size) != size:
            raise InvalidArgumentError(f"{name} is already {self.sizes[name]}, so it cannot be {size}")
        return operator.index(size)

    @untraced
    def solve(self, name: str, fit: int | str) -> int | None:
        """The largest size that the model takes at which parameters and peak fit in `fit`: bytes, or text like "2GB".

        None if there is no such size above 0. The other sizes must have been fixed with `at`.
        """
        self._check_name(name)
        room = parse_bytes(fit) if isinstance(fit, str) else fit
        if name in self.sizes:  # The requirements leave it no choice.
            return self.sizes[name] if self._bytes_with(name, self.sizes[name]) <= room else None
        most = self._most_allowed(name)
        fitting = bisect.bisect_right(range(1, most + 1), room, key=lambda size: self._bytes_with(name, size))
        if fitting == _LARGEST_SIZE:
            raise InvalidArgumentError(f"the memory does not grow with {name}, so there is no largest")
        for size in range(fitting, max(fitting - _MOST_REFUSED, 0), -1):
            is_taken = consequences(self.requirements, {**self.sizes, name: size}).broken is None
            if is_taken and self._bytes_with(name, size) <= room:
                return size
        if fitting > _MOST_REFUSED:
            raise NotKnownError(
                f"{name}={fitting} would fit, but the model refuses it and the {_MOST_REFUSED} below it"
            )
        return None

    def _most_allowed(self, name: str) -> int:
        solver = consequences(self.requirements, self.sizes).solver
        symbols = {s for requirement in self.requirements for s in requirement.condition.symbols if s.name == name}
        return int(min([_LARGEST_SIZE, *(bounds(solver.resolve(of_atom(symbol)))[1] for symbol in symbols)]))

    def _bytes_with(self, name: str, size: int) -> int:
        return self._bytes_at(consequences(self.requirements, {**self.sizes, name: size}).sizes)


def sizes_text(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())


@untraced
def cost(
    source: Graph | Source, inputs: Mapping[str, ShapeLike | bool] | None = None, assume: Iterable[str] = ()
) -> Cost:
    """Multiply-adds, parameter bytes and peak activation bytes, as formulas. It needs neither a run nor the weights.

    `inputs` and `assume` are those of `check`.
    """
    return count(*as_given(as_graph(source), inputs, assume))


def as_given(
    graph: Graph, inputs: Mapping[str, ShapeLike | bool] | None, assume: Iterable[str]
) -> tuple[Graph, list[Truth]]:
    """The graph for these shapes, with no initializer fed, and the assumptions as conditions."""
    assume, (shapes, flags) = as_texts(assume), shapes_and_flags(graph, inputs or {})
    unfed = [
        tensor for tensor in graph.inputs if is_initializer(tensor) and tensor not in shapes and tensor not in flags
    ]
    if shapes or flags or assume or unfed:
        graph, conflicts = narrowed(graph, shapes, assume, unfed, flags=flags)
        for tensor, conflict in conflicts.items():
            raise ShapeError(f"{tensor.name!r}: {conflict}")
    return graph, assumed_conditions(assume, graph.symbols.named)


def count(graph: Graph, assumed: Sequence[Truth]) -> Cost:
    vocabulary = Vocabulary(graph, assumed)
    counting = Counting(vocabulary)
    results = leaves_of(output_values(graph))
    usage = counting.of_graph(graph, [], results)
    fed = {tensor: counting.bytes_of(tensor) for tensor in graph.inputs if not tensor.op.flat_inputs}
    held = total(size for size in fed.values() if size is not None)
    lost = [tensor for tensor, size in fed.items() if size is None]
    unsized = [Gap(tensor.name, tensor.op.type, f"the size of its {tensor.spec} is not known") for tensor in lost]
    return Cost(
        macs=usage.macs,
        parameter_bytes=parameter_bytes(graph),
        peaks=[Peak(peak.node, total([held, peak.bytes])) for peak in usage.peaks or [Peak("", 0)]],
        is_exact=usage.is_exact,
        nodes=usage.nodes,
        uncounted=usage.uncounted,
        unsized=[*unsized, *usage.unsized],
        failures=[Gap(node.name, node.type, node.error.message) for node in graph.nodes if node.error is not None],
        names=vocabulary.names,
        requirements=vocabulary.requirements,
    )
