"""`Trial`: a graph with its fetches and one set of feeds; and the ways of running it that must agree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple, cast

import numpy as np

from opreg.errors import KernelError, MissingExtraError, OpError
from opreg.graph import Graph, Node, Tensor, core_ops
from opreg.graph.copying import ancestors
from opreg.passes import PLAIN_PASSES, PLAN_PASSES, Pass
from opreg.registry.kernels import use_kernels
from opreg.runtime.planner import Planner
from opreg.runtime.request import Request
from opreg.schema.arrays import Array
from opreg.testing.cases import as_source
from opreg.testing.comparing import difference
from opreg.testing.faults import Fault, describe_error
from opreg.testing.fuzzing.batched import other_example, run_batched
from opreg.testing.fuzzing.exported import run_exported
from opreg.testing.fuzzing.interpreter import Interpreter, Refused, TooLarge
from opreg.testing.witness import Contradiction, Witness

_ROUNDING_TRIES = 8
RAN, REFUSED, SKIPPED, EXPORTED = "ran", "refused", "too large", "exported"


class Trial(NamedTuple):
    graph: Graph
    fetches: list[Node]
    feeds: dict[Tensor, Array]
    served: Counter[str] | None = None  # Counts the runs in ONNX Runtime, if there are to be any.

    @property
    def nodes(self) -> list[Node]:
        return ancestors(self.fetches)

    @property
    def outputs(self) -> list[Tensor]:
        return [tensor for node in self.fetches for tensor in node.flat_outputs]

    def __str__(self) -> str:
        self.graph.outputs = list(self.outputs)
        feeds = "".join(f"\n# feed {tensor.name} = {as_source(value)}" for tensor, value in self.feeds.items())
        return str(self.graph).rstrip() + feeds


def examine(trial: Trial, interpreter: Interpreter | None = None, is_thorough: bool = True) -> str:
    """Raises a `Fault`, or tells whether the graph ran. `interpreter` may already have some of its values.

    Unless it `is_thorough`, the plain plan and each pass alone run only to tell where a fault lies, and `vmap` not.
    """
    nodes, refusal = trial.nodes, None
    interpreter = interpreter or Interpreter(trial.feeds)
    try:
        interpreter.run(nodes)
    except TooLarge:
        return SKIPPED
    except Refused as error:
        assert interpreter.current is not None
        refusal = f"{interpreter.current.name!r} raises {describe_error(error.__cause__ or error)}"
    _check_inference(trial, [node for node in nodes if node in interpreter.done], interpreter.values)
    plans = _Plans(trial, nodes, interpreter.values, refusal)
    fault = plans.fault("rewritten plan with its usual kernels", None, PLAN_PASSES)
    if fault or is_thorough:
        if plain_fault := plans.fault("plain plan", "reference", PLAIN_PASSES):
            raise plain_fault
        for alone in dict.fromkeys(PLAN_PASSES):
            if alone not in PLAIN_PASSES and (
                own := plans.fault(f"pass {alone.__name__}", None, (*PLAIN_PASSES, alone))
            ):
                raise own
    if fault:
        raise plans.fault("rewritten plan", "reference", PLAN_PASSES) or fault
    if is_thorough and not refusal:
        _check_batched(plans, interpreter)
    if trial.served is not None and not refusal:
        trial.served[EXPORTED] += _check_exported(plans)
    return REFUSED if refusal else RAN


def _check_exported(plans: _Plans) -> bool:
    """Whether the graph could be compared. A runtime would draw other random numbers."""
    trial = plans.trial
    if any(node.op_def.stateful and not node.op_def.pure and node.flat_outputs for node in plans.nodes):
        return False
    try:
        found = run_exported(plans.nodes, trial.outputs, trial.feeds)
    except MissingExtraError:
        raise
    except Exception as error:
        if plans.hangs_on_rounding(None):
            return False
        raise Fault("export fails", f"it raises {describe_error(error)}") from None
    if found is not None and (fault := plans.judge("export", lambda: found)):
        raise fault
    return found is not None


def _check_batched(first: _Plans, interpreter: Interpreter) -> None:
    """Holds `vmap` to a loop over two examples, of which the second may be refused."""
    trial, nodes, refusal = first.trial, first.nodes, None
    if not (other := other_example(trial.feeds)) or any(n.type == core_ops.PLACEHOLDER_WITH_DEFAULT for n in nodes):
        return
    interpreter = interpreter.refed(trial.feeds | other)
    try:
        interpreter.run(nodes)
    except TooLarge:
        return
    except Refused as error:
        refusal = f"the second example raises {describe_error(error.__cause__ or error)}"
    second = _Plans(trial._replace(feeds=trial.feeds | other), nodes, interpreter.values, refusal)
    if not refusal and any(first.values[x].shape != second.values[x].shape for x in trial.outputs):
        return
    run = cache(lambda: run_batched(nodes, trial.outputs, trial.feeds, other))
    fault = second.judge("vmap", lambda: [x[1, ...] for x in run()])
    if not fault and not refusal and not second.hangs_on_rounding(None):
        fault = first.judge("vmap", lambda: [x[0, ...] for x in run()])
    if fault:
        raise Fault(fault.kind, f"{fault.problem}, with {', '.join(x.name for x in other)} mapped")


def _check_inference(trial: Trial, nodes: list[Node], values: dict[Tensor, Array]) -> None:
    witness, culprit = Witness(), ""
    try:
        for tensor, value in trial.feeds.items():
            witness.see(tensor.name, tensor.spec, value)
        for node in nodes:
            culprit = f" in {node.type}"
            for tensor in node.flat_outputs if node.flat_inputs or node.op_def.stateful else ():
                witness.see(tensor.name, tensor.spec, values[tensor], [values[x] for x in node.flat_inputs])
        culprit = ""
        witness.finish(requirement for node in nodes for requirement in node.requirements)
    except Contradiction as error:
        raise Fault(f"unsound inference{culprit}", str(error)) from None


class _Plans:
    """Holds plans to what the nodes give one by one: `values`, or else a `refusal`."""

    def __init__(self, trial: Trial, nodes: list[Node], values: dict[Tensor, Array], refusal: str | None) -> None:
        self.trial, self.nodes, self.values, self.refusal = trial, nodes, values, refusal

    def fault(self, plan: str, label: str | None, passes: Sequence[Pass]) -> Fault | None:
        trial = self.trial
        targets = [node for node in trial.fetches if not node.flat_outputs]
        request = Request(trial.outputs, targets, list(trial.feeds), passes=passes)

        def run() -> Sequence[Array]:
            with use_kernels(label=label):
                return cast("Sequence[Array]", Planner(request).run([*trial.feeds.values()]))

        return self.judge(plan, run)

    def judge(self, plan: str, run: Callable[[], Sequence[Array]]) -> Fault | None:
        trial = self.trial
        try:
            found = run()
        except Exception as error:
            if not isinstance(error, OpError) or isinstance(error, KernelError):
                return Fault(f"{plan} crashes", f"it raises {describe_error(error)}")
            if self.refusal or self.hangs_on_rounding(None):
                return None
            return Fault(f"{plan} fails", f"it raises {describe_error(error)}, though each node runs")
        if self.refusal:
            return None if self.hangs_on_rounding(None) else Fault(f"{plan} loses an error", self.refusal)
        for tensor, array in zip(trial.outputs, found, strict=False):
            if type(array) is not np.ndarray:
                return Fault(f"{plan} differs", f"{tensor.name} is a {type(array).__name__}, not an array")
            expected = self.values[tensor]
            if tensor.op.op_def.stateful and (array.shape, array.dtype) == (expected.shape, expected.dtype):
                continue
            if (problem := self._difference(tensor, array)) and not self.hangs_on_rounding(tensor):
                return Fault(f"{plan} differs", f"{problem} as node by node")
        return None

    def _difference(self, tensor: Tensor, array: Array, share: float = 1) -> str | None:
        return difference(
            tensor.name, array, self.values[tensor], [self.values[x] for x in tensor.op.flat_inputs], share
        )

    def hangs_on_rounding(self, tensor: Tensor | None) -> bool:
        """Whether errors in the last bits of floats change the tensor, or whether the graph runs."""
        random = np.random.default_rng(0)

        def disturb(x: Array) -> Array:
            if x.dtype.kind not in "fc":
                return x
            return np.asarray(x * (1 + np.finfo(x.dtype).eps * random.integers(-4, 5, x.shape)), x.dtype)

        for _ in range(_ROUNDING_TRIES):
            interpreter, has_run = Interpreter(self.trial.feeds, disturb), False
            with suppress(Refused, TooLarge, Fault):
                interpreter.run(self.nodes if tensor is None else ancestors([tensor.op]))
                has_run = True
            if tensor is None and has_run == bool(self.refusal):
                return True
            if tensor is not None and has_run and self._difference(tensor, interpreter.values[tensor], share=0.25):
                return True
        return False
