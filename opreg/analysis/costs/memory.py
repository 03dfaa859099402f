"""Follows which tensors are alive as the nodes of one graph run in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import attrs

from opreg.analysis.costs.formulas import ceiling, covers, total
from opreg.graph import Node, Tensor
from opreg.shapes import DimLike

_MOST_PEAKS = 64  # Past this, a new one is merged with the last into a sum that covers both.


@attrs.frozen
class Peak:
    """The bytes in use while this node runs."""

    node: str
    bytes: DimLike


@attrs.frozen
class Shared:
    """An output that lives in the memory of one of the node's `flat_inputs`."""

    position: int


@attrs.define(eq=False)
class _Block:
    bytes: DimLike
    holders: int = 0  # Reads that are still to come, of any tensor in it.
    position: int | None = None  # Among the operands, if it is the caller's.


def with_peak(peaks: list[Peak], new: Peak) -> list[Peak]:
    """Without those that another covers. Which of the rest is the highest depends on the sizes."""
    if any(covers(peak.bytes, new.bytes) for peak in peaks):
        return peaks
    kept = [peak for peak in peaks if not covers(new.bytes, peak.bytes)]
    if len(kept) == _MOST_PEAKS:
        new = Peak(new.node, ceiling([kept.pop().bytes, new.bytes]))
    return [*kept, new]


class Memory:
    """A tensor is freed after its last reader. The `operands` are the caller's, who counts them and keeps them."""

    def __init__(self, nodes: Sequence[Node], operands: Sequence[Tensor], results: Iterable[Tensor]) -> None:
        self._reads = Counter([*(tensor for node in nodes for tensor in node.flat_inputs), *results])
        self._blocks = {tensor: _Block(0, position=position) for position, tensor in enumerate(operands)}
        self._live: DimLike = 0
        self.peaks: list[Peak] = []

    def run(self, node: Node, outputs: Sequence[DimLike | Shared], peaks: Sequence[DimLike]) -> None:
        """`peaks` is what the node needs at its busiest, outputs included."""
        for needed in peaks:
            self.peaks = with_peak(self.peaks, Peak(node.name, total([self._live, needed])))
        made = []
        for tensor, output in zip(node.flat_outputs, outputs, strict=True):
            if isinstance(output, Shared):
                block = self._block(node.flat_inputs[output.position])
            else:
                made.append(block := _Block(output))
            block.holders += self._reads[tensor]
            self._blocks.setdefault(tensor, block)
        read = [self._block(tensor) for tensor in node.flat_inputs]
        for block in read:
            block.holders -= 1
        freed = [block.bytes for block in {*read, *made} if block.holders == 0]
        if made or freed:
            self._live = total([self._live, *(block.bytes for block in made)], freed)

    def _block(self, tensor: Tensor) -> _Block:
        return self._blocks.get(tensor) or _Block(0)

    def storage(self, tensor: Tensor) -> DimLike | Shared:
        block = self._block(tensor)
        return block.bytes if block.position is None else Shared(block.position)
