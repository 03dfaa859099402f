"""`Traced`: what the trace of a function knows beside its nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs

from opreg.graph.composite import Structure, rebuild
from opreg.shapes.atoms import Symbol
from opreg.shapes.forcing import Guard


@attrs.frozen
class Traced:
    """The graph is right only for the sizes that meet the `guards`, since Python code may have branched on them."""

    structure: Structure  # Of the function's result.
    is_tensor: Sequence[bool]  # For each leaf of that. The graph's outputs are those that are.
    guards: Sequence[Guard]
    sizes: Mapping[Symbol, int]  # Those of the arguments that it was traced with.

    def result(self, outputs: Sequence[object]) -> object:
        """The outputs nested as the function returned them, with None for what was no tensor."""
        if not isinstance(outputs, list) or len(outputs) != sum(self.is_tensor):  # They were set by hand since.
            return outputs
        tensors = iter(outputs)
        return rebuild(self.structure, [next(tensors) if is_tensor else None for is_tensor in self.is_tensor])
