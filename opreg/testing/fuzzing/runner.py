"""`fuzz`: builds and examines one graph per seed."""

from __future__ import annotations

import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from opreg.graph import core_ops
from opreg.graph.copying import ancestors
from opreg.graph.scopes import eagerly
from opreg.isolation import quietly, with_warnings
from opreg.registry.ops import get_op
from opreg.testing.cases import Case
from opreg.testing.faults import Fault
from opreg.testing.fuzzing.builder import Builder
from opreg.testing.fuzzing.function_moves import add_function, add_gradient
from opreg.testing.fuzzing.interpreter import Refused, TooLarge
from opreg.testing.fuzzing.op_moves import add_op
from opreg.testing.fuzzing.shrinking import pruned, shrink
from opreg.testing.fuzzing.trial import EXPORTED, RAN, REFUSED, Trial, examine

_MAX_MOVES = 12
_NODE_BUDGETS = (3, 4, 4, 4, 4, 5, 5, 6, 6, 8, 12, 24)  # Most faults need few nodes, and small graphs are quick.
_OTHER_FEEDS = 2


@dataclass
class FuzzReport:
    """`runs` counts sets of feeds by outcome, and `ops` the nodes of each type. `idle` are sampled ops in no graph."""

    graphs: int = 0
    failures: int = 0
    runs: Counter[str] = field(default_factory=Counter)
    ops: Counter[str] = field(default_factory=Counter)
    idle: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        rarest = ", ".join(f"{op} ({count})" for op, count in self.ops.most_common()[:-6:-1])
        return (
            f"{self.graphs} graphs of {self.ops.total()} nodes, {self.failures} failures\n"
            f"  feeds: {self.runs[RAN]} ran, {self.runs[REFUSED]} were refused alike by every way of running\n"
            f"  exports: {self.runs[EXPORTED]} of those that ran were compared with ONNX Runtime\n"
            f"  ops: {len(self.ops)} reached, of which the rarest are {rarest or 'none'}\n"
            f"  not reached: {', '.join(self.idle) or 'none'}"
        )


def _build(b: Builder, samples: Sequence[Sequence[Case]]) -> None:
    function_chance = b.random.choice((0, 0, 0, 0, 0.1, 0.7)) if samples else 1
    # A graph that draws on a few ops only has them meet each other, and themselves.
    few = b.random.choices(samples, k=3) if samples and b.chance(0.3) else samples
    budget = b.random.choice(_NODE_BUDGETS)
    with suppress(Refused, TooLarge):
        for step in range(_MAX_MOVES):
            if len(b.interpreter.done) >= budget:
                break
            if step and b.chance(0.15):
                add_gradient(b)
            elif b.chance(function_chance):
                add_function(b)
            else:
                add_op(b, b.random.choice(b.random.choice(few)))


def _fuzz_one(seed: int, samples: Sequence[Sequence[Case]], report: FuzzReport, exports: bool) -> str | None:
    b = Builder(seed)
    try:
        _build(b, samples)
    except Fault as fault:
        trial = Trial(b.graph, b.results, b.feeds)
        return _describe(seed, *shrink(pruned(trial, trial.fetches), fault))
    read = {tensor.op for node in ancestors(b.results) for tensor in node.flat_inputs}
    fetches = [node for node in dict.fromkeys(b.results) if node not in read or b.chance(0.15)]
    trial, is_thorough = Trial(b.graph, fetches, b.feeds, report.runs if exports else None), b.chance(0.25)
    report.ops.update(node.type for node in trial.nodes)
    try:
        report.runs[examine(trial, b.interpreter, is_thorough)] += 1
        for _ in range(_OTHER_FEEDS):
            trial = trial._replace(feeds=b.other_feeds())
            if any(trial.feeds[tensor] is not array for tensor, array in b.feeds.items()):
                report.runs[examine(trial, b.interpreter.refed(trial.feeds), is_thorough)] += 1
    except Fault as fault:
        return _describe(seed, *shrink(trial, fault))
    return None


def _describe(seed: int, trial: Trial, fault: Fault) -> str:
    return f"seed {seed}: {fault.kind}: {fault.problem}\n{indent(str(trial), '    ')}"


def fuzz(
    samples: Mapping[str, Sequence[Mapping[str, Any]]],
    graphs: int = 1000,
    seed: int = 0,
    on_failure: Callable[[str], object] | None = None,
    *,
    exports: bool = False,
) -> FuzzReport:
    """Builds graphs from `samples`, which lists `check_op` samples by op name, and from opreg's own functions.

    Each is run node by node, which must bear out inference, the other kernels, plans, and `vmap`. With
    `exports`, so must ONNX Runtime, wherever the graph can be written as ONNX.
    A failure is shrunk and raised as an AssertionError, or else handed to `on_failure`. Graph `i` has the seed
    `seed + i`, so `graphs=1` with the same samples finds it again.
    """
    __tracebackhide__ = True
    report, names = FuzzReport(), sorted(op for op in samples if samples[op] and op != core_ops.PLACEHOLDER)

    def run() -> None:
        __tracebackhide__ = True
        cases = [[Case.of_sample(get_op(op), sample) for sample in samples[op]] for op in names]
        for graph_seed in range(seed, seed + graphs):
            try:
                failure = _fuzz_one(graph_seed, cases, report, exports)
            except Exception as error:
                error.add_note(f"while fuzzing the graph with the seed {graph_seed}")
                if on_failure is None:
                    raise
                failure = f"seed {graph_seed}: crash: {''.join(traceback.format_exception(error, limit=-6))}"
            report.graphs += 1
            if failure is not None:
                report.failures += 1
                if on_failure is None:
                    raise AssertionError(failure)
                on_failure(failure)

    with_warnings("ignore", quietly(eagerly(run)))()
    report.idle = [op for op in names if op not in report.ops]
    return report
