"""Turns steps into one straight-line Python function that frees each value after its last use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any

from opreg.graph.node import Tensor
from opreg.isolation import quietly
from opreg.runtime.buffers import Lifetimes
from opreg.runtime.steps import Step
from opreg.schema.arrays import Array, box


def _root(array: Any) -> int:
    while getattr(array, "base", None) is not None:
        array = array.base
    return id(array)


def _own(results: list[Any], shared: Sequence[int], feeds: Sequence[Array]) -> list[Any]:
    """Copies the results at the positions `shared` that are constants, or views of a feed or of another result."""
    skipped = set(shared)
    taken = {*map(_root, feeds), *(_root(array) for i, array in enumerate(results) if i not in skipped)}
    for position in shared:
        array = results[position]
        if array is not None:
            if not array.flags.writeable or _root(array) in taken:
                results[position] = array.copy()
            else:
                taken.add(_root(array))
    return results


class Program:
    """`run(*parameters)` gives a list of the results, or the result alone if it `is_single`.

    The source holds only names made here, never text from a graph.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        parameters: Sequence[Tensor],
        constants: Mapping[Tensor, Array],
        results: Sequence[Tensor],
        owns_results: bool,
        is_single: bool,
    ) -> None:
        self.steps = steps
        self.in_place: set[int] = set()
        self._globals: dict[str, Any] = {"box": box, "own": _own, "fail": self._fail}
        self._names: dict[Tensor, str] = {tensor: f"p{i}" for i, tensor in enumerate(parameters)}
        for i, (tensor, array) in enumerate(constants.items()):
            self._names[tensor], self._globals[f"c{i}"] = f"c{i}", array
        self._free: list[str] = []
        self._count = 0
        self._arguments: list[str] = []
        self._lifetimes = Lifetimes(steps, results)

        feeds = "".join(f"p{i}, " for i in range(len(parameters)))
        lines = [f"def run({feeds}):", " try:", *(f"  {self._line(i, step)}" for i, step in enumerate(steps)), "  pass"]
        lines += [" except Exception as error:", "  raise fail(error) from error.__cause__"]
        returned = f"[{', '.join(self._names[tensor] for tensor in results)}]"
        if owns_results and (shared := self._maybe_shared(results)):
            self._globals["shared"] = shared
            returned = f"own({returned}, shared, ({feeds}))"
            returned += "[0]" if is_single else ""
        elif is_single:
            returned = self._names[results[0]]
        lines.append(f" return {returned}")
        exec(compile("\n".join(lines), "<opreg plan>", "exec"), self._globals)
        self._function: FunctionType = self._globals.pop("run")
        self.run = self._quiet(self._function)

    def _maybe_shared(self, results: Sequence[Tensor]) -> list[int]:
        """The positions of the results that are not fresh, or that come twice."""
        first = {tensor: position for position, tensor in reversed(list(enumerate(results)))}
        return [i for i, tensor in enumerate(results) if tensor not in self._lifetimes.fresh or first[tensor] != i]

    def _quiet(self, function: Callable[..., Any]) -> Callable[..., Any]:
        is_silent = all(step.kernel and step.kernel.silent for step in self.steps)
        return function if is_silent else quietly(function)

    def wrapped(self, wrap: Callable[[Step], Callable[..., Any]]) -> Callable[..., Any]:
        """The same program, calling `wrap(step)` in place of each step's function."""
        names = self._globals | {f"k{i}": wrap(step) for i, step in enumerate(self.steps)}
        return self._quiet(FunctionType(self._function.__code__, names))

    def _text(self, value: Any, absent: str) -> str:
        if type(value) is list:
            return f"[{', '.join(self._text(item, absent) for item in value)}]"
        return absent if value is None else self._names[value]

    def _line(self, position: int, step: Step) -> str:
        node, names = step.node, self._names
        self._globals[f"k{position}"] = step.function
        arguments = ", ".join(self._text(value, "None") for value in (*node.inputs, *node.captures))
        self._arguments.append(arguments)
        if (buffer := self._lifetimes.buffer_for(step, position)) is not None:
            self.in_place.add(position)
            arguments += f", out={names[buffer]}"
        for tensor in node.flat_outputs:
            if not self._free:
                self._count += 1
                self._free.append(f"v{self._count}")
            names[tensor] = self._free.pop()
        targets = ", ".join(self._text(value, "_") for value in node.outputs)
        call = f"k{position}({arguments})"
        statements = [f"{targets} = {call}" if targets else call]
        if not step.is_checked:
            statements += [f"{names[t]} = box({names[t]})" for t in node.flat_outputs if not t.spec.shape.dims]
        touched = dict.fromkeys(node.flat_inputs + node.flat_outputs)
        dead = [names[t] for t in touched if self._lifetimes.dies_at(t, position) and names[t][0] == "v"]
        self._free += dead
        if dead:
            statements.append(f"del {', '.join(dead)}")
        return "; ".join(statements)

    def _fail(self, error: Exception) -> Exception:
        """Finds the step from the line that raised, which costs a run nothing until it fails."""
        assert error.__traceback__ is not None
        position, frame = error.__traceback__.tb_lineno - 3, error.__traceback__.tb_frame
        if not 0 <= position < len(self.steps):
            return error
        inputs = eval(f"[{self._arguments[position]}]", self._globals, frame.f_locals)
        return self.steps[position].node.locate(error, inputs)
