"""A plan's steps: for each node, the callable that computes it and what is known of its results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from opreg.graph import Node, core_ops
from opreg.graph.copying import given_attrs
from opreg.passes import Pass, PlanGraph
from opreg.passes.fuse import FUSED
from opreg.passes.plan_graph import is_literal
from opreg.registry.binding import bind, map_args
from opreg.registry.kernels import Kernel, no_kernel_error
from opreg.runtime.calls import LateCall, Nesting, with_bodies
from opreg.runtime.checked_call import CheckedCall
from opreg.runtime.request import MakeRunner
from opreg.transforms.decomposition import has_decomposition


@attrs.frozen
class Step:
    """`function` takes one argument per declared input, and then the node's captures."""

    node: Node
    kernel: Kernel | None  # None: the run chooses it.
    function: Callable[..., Any]
    is_checked: bool = True  # The shape function sees the real inputs first.
    is_fresh: bool = False  # The results share memory with nothing.
    takes_out: bool = False


def make_steps(graph: PlanGraph, passes: Sequence[Pass], make_runner: MakeRunner) -> list[Step]:
    steps = []
    for node in graph.nodes:
        if is_literal(node) or node.type == core_ops.PLACEHOLDER:
            continue
        nesting = Nesting(passes, make_runner, [tensor.spec for tensor in node.captures])
        kernel = graph.kernel(node)
        steps.append(_late_step(node, nesting) if kernel is None else _step(graph, node, kernel, nesting))
    return steps


def _step(graph: PlanGraph, node: Node, kernel: Kernel, nesting: Nesting) -> Step:
    op_def = node.op_def
    function = kernel.specialise and kernel.specialise(node.attrs, map_args(lambda tensor: tensor.spec, node.inputs))
    function = function or (kernel.function if op_def is FUSED else kernel.with_attrs(op_def, node.attrs))
    is_ufunc = isinstance(function, np.ufunc) and not kernel.checked
    takes_out = kernel.takes_out or (is_ufunc and not getattr(function, "signature", None))
    is_checked = kernel.checked or bool(node.bodies) or graph.needs_check(node)
    if is_checked:
        binding = bind(op_def, node.inputs, given_attrs(node))
        function = CheckedCall(op_def, binding, kernel, function)
        if node.bodies:
            function = with_bodies(op_def, binding, kernel, function, nesting)
    return Step(node, kernel, function, is_checked, kernel.fresh or is_ufunc, takes_out)


def _late_step(node: Node, nesting: Nesting) -> Step:
    if all(tensor.dtype is not None for tensor in node.flat_inputs) and not has_decomposition(node.op_def):
        was_vague = any(node.attrs.get(name) is None for name in node.op_def.inferred_attrs)
        if not was_vague and not node.op_def.is_opaque:
            raise node.locate(no_kernel_error(node.op_def, node.attrs))
    return Step(node, None, LateCall(node.op_def, given_attrs(node), nesting))
