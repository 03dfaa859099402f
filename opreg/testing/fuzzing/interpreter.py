"""Runs a graph node by node on the reference kernels, using nothing that inference or a plan claims."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from opreg.errors import KernelError, OpError
from opreg.graph import Node, Tensor, core_ops
from opreg.graph.copying import given_attrs
from opreg.registry.binding import map_args
from opreg.schema.arrays import Array
from opreg.testing.cases import Case
from opreg.testing.faults import Fault, describe_error
from opreg.testing.kernel_checks import compare_kernels

MAX_SIZE = 2000
_MAX_INTEGER = 1000
_REFUSALS = (OpError, ValueError, TypeError, IndexError, OverflowError)  # What a call reports as an OpError.


class Refused(Exception):
    """An op does not accept its inputs. The cause says why."""


class TooLarge(Exception):
    """Going on might exhaust the memory."""


def is_tame(array: Array) -> bool:
    """Whether it can be an input: any integer may be taken for a size."""
    if array.dtype.kind in "iu" and array.size:
        return array.size <= MAX_SIZE and array.max() <= _MAX_INTEGER
    return array.size <= MAX_SIZE and max(array.shape, default=0) <= MAX_SIZE


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def run_case(case: Case) -> list[Array]:
    """The reference kernel's results, once they have been held to the shape function and to the other kernels."""
    try:
        if case.output_size > 10 * MAX_SIZE or _may_ask_for_much(case):
            raise TooLarge
        return compare_kernels(case, lambda bound: bound(case.arrays)).arrays
    except (Fault, TooLarge):
        raise
    except Exception as error:
        if isinstance(error, _REFUSALS) and not isinstance(error, KernelError):
            raise Refused from error
        raise Fault("crash", f"it raises {describe_error(error)}") from error


def _may_ask_for_much(case: Case) -> bool:
    """Whether a size that only the kernel will tell might be vast."""
    if all(spec.shape.is_fully_defined() for spec in case.flat_specs):
        return False
    return any(x.dtype.kind in "iuf" and (np.abs(x.astype(float)) > _MAX_INTEGER).any() for x in case.arrays)


class Interpreter:
    """`values` holds what has been computed. `disturb` may change each input on its way into a kernel."""

    def __init__(self, feeds: Mapping[Tensor, Array], disturb: Callable[[Array], Array] | None = None) -> None:
        self.values, self.disturb = dict(feeds), disturb
        self.done: set[Node] = {tensor.op for tensor in feeds}
        self.current: Node | None = None

    def refed(self, feeds: Mapping[Tensor, Array]) -> Interpreter:
        """An interpreter for other feeds, which keeps the values that do not depend on those that changed."""
        new = Interpreter(feeds)
        for node in sorted(self.done - new.done, key=lambda node: node.index):
            if all(new.values.get(tensor) is self.values[tensor] for tensor in node.flat_inputs):
                new.values.update((tensor, self.values[tensor]) for tensor in node.flat_outputs)
                new.done.add(node)
        return new

    def run(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node not in self.done:
                self.current = node
                self.values.update(zip(node.flat_outputs, map(read_only, self._compute(node)), strict=True))
                self.done.add(node)

    def _compute(self, node: Node) -> list[Array]:
        if node.type == core_ops.CONST:
            return [node.attrs["value"]]
        inputs = map_args(self.values.__getitem__, node.inputs)
        try:
            return run_case(
                Case(node.op_def, map_args(self.disturb, inputs) if self.disturb else inputs, given_attrs(node))
            )
        except Fault as fault:
            raise Fault(f"{fault.kind} in {node.type}", f"at {node.name!r}, {fault.problem}") from fault.__cause__
