"""Holds the arguments and results of one call of a Python function against its signature."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from opreg.errors import ShapeError
from opreg.schema.op_def import OpDef
from opreg.shapes.conditions import equal
from opreg.shapes.context import InferenceContext
from opreg.shapes.dim import DimLike
from opreg.shapes.parsing import parse_condition
from opreg.shapes.requirements import Requirement
from opreg.shapes.shape import Shape
from opreg.shapes.signature import BATCH, Axis, Match, Pattern, Signature, show
from opreg.shapes.symbols import SymbolTable

_NO_OP = OpDef.parse("Shaped")


class CallMatch(Match):
    """What is provably wrong raises a `ShapeError`, and what sizes will decide joins `requirements`.

    `arguments` has an entry for each input of the signature, which is None if it is absent. `numbers` are the int
    arguments that the signature names.
    """

    def __init__(
        self, signature: Signature, arguments: Mapping[str, Shape | None], numbers: Mapping[str, DimLike]
    ) -> None:
        super().__init__(InferenceContext(_NO_OP, (), {}, SymbolTable()))
        self.signature, self._arguments = signature, arguments
        self.dims |= numbers
        self.sources |= dict.fromkeys(numbers, "the argument")
        self.read_inputs(signature.inputs)
        self._is_condition_due = signature.condition is not None
        self._require_condition()

    @property
    def requirements(self) -> list[Requirement]:
        return self.c.requirements

    def _tensors(self, patterns: list[Pattern]) -> Iterator[tuple[str, list[Axis], Shape | None]]:
        for (name, shape), pattern in zip(self._arguments.items(), patterns, strict=True):
            if pattern is not None:
                yield name, pattern, shape

    def _read_dim(self, where: str, axis: Axis, size: DimLike) -> None:
        """A ragged dim is matched by its name, like any other. The rows' lengths are not compared."""
        super()._read_dim(where, Axis(axis.partition, (axis.partition,)) if axis.partition else axis, size)

    def _require_condition(self) -> None:
        """As soon as its names have values, which may be only when the results are in."""
        condition, names = self.signature.condition or "", self.signature.condition_names
        if self._is_condition_due and self.dims.keys() >= set(names):
            self._is_condition_due = False
            self.c.require(parse_condition(condition, self.dim), lambda: f"it needs {condition}{self.given(names)}")

    def read_results(self, results: Mapping[str, Shape | None]) -> dict[str, list[Requirement]]:
        """The requirements that each result adds."""
        added = {}
        for (name, shape), pattern in zip(results.items(), self.signature.outputs, strict=True):
            before = len(self.requirements)
            if pattern is not None and shape is not None and shape.rank is not None:
                self._read_result(name, pattern, shape)
                self._require_condition()
            added[name] = self.requirements[before:]
        return added

    def _read_result(self, name: str, pattern: list[Axis], shape: Shape) -> None:
        if (entries := self._spelled_out(pattern)) is None:
            return
        if len(entries) != shape.rank:
            raise ShapeError(f"{name} must have rank {len(entries)} to match {show(pattern)}, but its shape is {shape}")
        for position, (entry, size) in enumerate(zip(entries, shape, strict=True)):
            where = f"{name} has the shape {shape}, so it does not match {show(pattern)}: axis {position}"
            if not isinstance(entry, Axis):
                self.c.require(equal(entry, size), f"{where} must be {entry}, but is {size}")
                continue
            if entry.text != "?":
                self._read_dim(where, entry, size)
            if entry.limit is not None:
                limit = self._evaluate(entry.limit)
                self.c.require(size <= limit, f"{where} must be at most {entry.limit.text}, which is {limit}")
            self.sources |= {new: name for new in entry.names if self.sources.get(new) == where}

    def _spelled_out(self, pattern: list[Axis]) -> list[Axis | DimLike] | None:
        """With the dims of each run in its place; None if a run's length is not known."""
        runs = {axis.run: self.runs.get(axis.run, Shape(None)) for axis in pattern if axis.run}
        if any(run.rank is None for run in runs.values()):
            return None
        return [entry for axis in pattern for entry in (runs[axis.run] if axis.run else [axis])]

    def demanded(self, pattern: list[Axis], is_argument: bool) -> Sequence[DimLike | None] | None:
        """The size that each axis must have, or None for any; None for all, if even their number is open."""
        if is_argument and any(axis.run == BATCH for axis in pattern):  # It may have fewer dims than the others.
            return None
        if (entries := self._spelled_out(pattern)) is None:
            return None
        return [(None if e.text == "?" else self._evaluate(e)) if isinstance(e, Axis) else e for e in entries]
