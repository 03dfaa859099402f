"""A plan's steps: for each node, the callable that computes it and what is known of its results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from opreg.errors import NotFoundError
from opreg.graph.copying import given_attrs
from opreg.graph.node import Node
from opreg.registry.binding import Binding, bind, map_args
from opreg.registry.kernels import Kernel, choose_kernel
from opreg.runtime.bodies import BodyBinder
from opreg.runtime.checked_call import CheckedCall
from opreg.runtime.dispatch import apply
from opreg.runtime.rewriting import Rewriter


class Step(NamedTuple):
    """`function` takes one argument per declared input, and then the node's captures."""

    node: Node
    kernel: Kernel | None
    function: Callable[..., Any]
    is_checked: bool  # The shape function sees the real inputs first.
    is_fresh: bool  # The results share memory with nothing.


def make_steps(rewriter: Rewriter, nodes: Sequence[Node]) -> list[Step]:
    functions: dict[int, Callable[..., Any]] = {}
    steps = []
    for node in nodes:
        kernel, op_def = rewriter.kernel(node), node.op_def
        if kernel is None and (node.captures or op_def.graph_attrs):
            kernel = _kernel_for_any_dtypes(node)  # Its bodies are planned for the dtypes that they meet.
        if kernel is None:
            steps.append(Step(node, None, _late_dispatch(node), is_checked=True, is_fresh=False))
            continue
        function = kernel.specialise and kernel.specialise(node.attrs, map_args(lambda t: t.spec, node.inputs))
        if function is None:
            function = functions.get(id(node.attrs)) or kernel.with_attrs(op_def, node.attrs)
            functions[id(node.attrs)] = function
        is_builtin = kernel.origin.is_builtin
        is_fresh = kernel.is_native or (is_builtin and (isinstance(function, np.ufunc) or function is np.ndarray.dot))
        is_checked = not is_builtin or bool(op_def.graph_attrs) or rewriter.needs_check(node)
        if is_checked:
            function = CheckedCall(op_def, _binding(node), kernel, function)
        if op_def.graph_attrs or node.captures:
            function = _with_bodies(node, kernel, function)
        steps.append(Step(node, kernel, function, is_checked, is_fresh))
    return steps


def _binding(node: Node) -> Binding:
    return bind(node.op_def, node.inputs, given_attrs(node))


def _with_bodies(node: Node, kernel: Kernel, function: Callable[..., Any]) -> Callable[..., Any]:
    binder, count = BodyBinder(node.attrs), len(node.inputs)
    taken = getattr(kernel.with_attrs(node.op_def, node.attrs), "keywords", {})

    def call(*args: Any) -> Any:
        return function(*args[:count], **{name: body for name, body in binder(*args[count:]).items() if name in taken})

    return call


def _kernel_for_any_dtypes(node: Node) -> Kernel:
    try:
        return choose_kernel(node.op_def, node.attrs)
    except NotFoundError as error:
        raise node.locate(error) from None


def _late_dispatch(node: Node) -> Callable[..., Any]:
    """For a node whose dtypes only a run will tell."""
    if all(tensor.dtype is not None for tensor in node.flat_inputs):
        _kernel_for_any_dtypes(node)  # There is none, and this says why.
    attrs = given_attrs(node)
    return lambda *args: apply(node.op_def, args, attrs, node.name)
