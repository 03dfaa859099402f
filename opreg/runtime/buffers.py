"""When each value of a plan dies, and which steps may write their result over an input."""

from __future__ import annotations

from collections.abc import Sequence

from opreg.graph import Tensor
from opreg.runtime.steps import Step


class Lifetimes:
    def __init__(self, steps: Sequence[Step], results: Sequence[Tensor]) -> None:
        self.fresh = {tensor for step in steps if step.is_fresh for tensor in step.node.flat_outputs}
        # A kernel that is not known to copy may have returned a view of its input.
        viewed = {tensor for step in steps if not step.is_fresh for tensor in step.node.flat_inputs}
        self._overwritable = self.fresh - viewed
        self._last_use = {t: i for i, step in enumerate(steps) for t in step.node.flat_outputs + step.node.flat_inputs}
        self._last_use.update(dict.fromkeys(results, len(steps)))

    def dies_at(self, tensor: Tensor, position: int) -> bool:
        return self._last_use[tensor] == position

    def buffer_for(self, step: Step, position: int) -> Tensor | None:
        """An input that the step may overwrite: this plan made it, nothing views it, and it dies here."""
        if not step.takes_out or len(step.node.flat_outputs) != 1:
            return None
        result = step.node.flat_outputs[0].spec
        for tensor in step.node.flat_inputs if result.shape.dims else ():
            is_free = tensor in self._overwritable and self.dies_at(tensor, position)
            if is_free and tensor.spec.dtype == result.dtype and tensor.spec.shape.is_provably_equal(result.shape):
                return tensor
        return None
