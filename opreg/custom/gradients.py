"""Makes a gradient maker from a function of a custom op's own inputs."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError, KernelError, did_you_mean
from opreg.graph import Node, Tensor, core_ops
from opreg.registry import gradient, kernel, register_op, shape_fn
from opreg.schema.arrays import Array
from opreg.schema.op_def import OpDef
from opreg.shapes import InferenceContext
from opreg.shapes.signature import Signature


def check_parameters(op_def: OpDef, function: Callable[..., Any]) -> list[str]:
    """Checks the function's parameters, and gives the attrs and outputs that it asks for."""
    signature = inspect.signature(function)
    keywords = [p.name for p in signature.parameters.values() if p.kind is p.KEYWORD_ONLY]
    known = [*op_def.attr_defs, *(arg.name for arg in op_def.outputs)]
    grads = ["grad"] if len(op_def.outputs) == 1 else [f"grad_{arg.name}" for arg in op_def.outputs]
    positional = [*grads, *op_def.input_index]
    problems = [f"there is no attr or output {x!r}{did_you_mean(x, known)}" for x in keywords if x not in known]
    for position, name in enumerate(signature.parameters):
        if name in known and name not in keywords and name not in positional:
            problems.append(f"{name} must be keyword-only, so put a * before it")
        elif name in op_def.input_index and position != len(grads) + op_def.input_index[name]:
            problems.append(f"it takes the input {name} out of order")
    try:
        signature.bind(*positional, **dict.fromkeys(keywords))
    except TypeError as error:
        problems.append(str(error))
    if problems:
        wanted = f"({', '.join(positional)}, *, <any of its attrs and outputs>)"
        raise InvalidArgumentError(f"the gradient does not fit {op_def.name}: {problems[0]}. It takes {wanted}")
    return keywords


def per_input(op_def: OpDef, answer: object) -> list[Any]:
    if isinstance(answer, tuple) or (isinstance(answer, list) and len(op_def.inputs) != 1):
        answers = list(answer)
    else:
        answers = [answer]
    if len(answers) != len(op_def.inputs):
        count = len(op_def.inputs)
        raise KernelError(f"the gradient of {op_def.name} must give {count} entries, one per input, got {len(answers)}")
    return answers


def _each(function: Callable[[Any, Any], Any], grads: Any, inputs: Any) -> object:
    """Applies `function` to the gradient and the value of one input, which may be a list or absent."""
    if type(inputs) is not list:
        return None if inputs is None else function(grads, inputs)
    grads = [None] * len(inputs) if grads is None else grads
    return list(map(function, grads, inputs)) if len(grads) == len(inputs) else grads


def _sum_tensor(grad: object, x: Tensor) -> object:
    if not isinstance(grad, Tensor) or grad.shape.is_provably_equal(x.shape):
        return grad
    return core_ops.call(core_ops.SUM_TO_SHAPE, grad, core_ops.call(core_ops.SHAPE, x, out_type="int64"))


def _finish_array(is_batched: bool, grad: Array | None, x: Array) -> Array:
    if grad is None:
        return np.zeros(x.shape, x.dtype) if x.dtype.kind in "fc" else x
    if is_batched and (added := np.ndim(grad) - x.ndim) >= 0 and np.shape(grad) != x.shape:
        axes = tuple(axis for axis in range(np.ndim(grad)) if axis < added or x.shape[axis - added] == 1)
        grad = np.asarray(np.sum(grad, axes, keepdims=True)[(0,) * added])
    return grad


def _as_op(
    op_def: OpDef, function: Callable[..., Any], keywords: Sequence[str], batched: Sequence[bool], replace: bool
) -> Callable[[Node, Sequence[Any]], Any]:
    """Registers `function` as the kernel of an op of its own, and gives what calls that op for a node."""
    name, first, count = f"{op_def.name}_gradient", len(op_def.outputs), len(op_def.inputs)
    wanted = [i for i, arg in enumerate(op_def.outputs) if arg.name in keywords and arg.name not in op_def.attr_defs]
    inputs = [arg._replace(name=f"_grad_{arg.name}", is_optional=True) for arg in op_def.outputs]
    inputs += [*op_def.inputs, *(op_def.outputs[i]._replace(name=f"_output{i}") for i in wanted)]
    specs = [list(map(str, part)) for part in (inputs, op_def.inputs, op_def.attrs)]
    register_op(name, *specs, doc=f"The gradient of {op_def.name}.", replace=replace)

    @shape_fn(name, replace=replace)
    def shapes(c: InferenceContext) -> object:
        answers = [c.input(arg.name) for arg in op_def.inputs]
        return answers[0] if count == 1 else answers

    def run(*arrays: Array, **attrs: object) -> object:
        named = {op_def.outputs[i].name: y for i, y in zip(wanted, arrays[first + count :], strict=True)} | attrs
        answers = per_input(op_def, function(*arrays[: first + count], **{key: named[key] for key in keywords}))
        triples = zip(batched, answers, arrays[first:], strict=False)
        grads = [_each(functools.partial(_finish_array, is_batched), grad, x) for is_batched, grad, x in triples]
        return grads[0] if count == 1 else grads

    run.__name__ = run.__qualname__ = getattr(function, "__name__", name)
    kernel(name, label="reference", replace=replace)(run)

    def call(node: Node, grads: Sequence[Any]) -> list[object]:
        result = core_ops.call(name, *grads, *node.inputs, *(node.outputs[i] for i in wanted), **node.attrs)
        return [result] if count == 1 else list(result)

    return call


def attach_gradient(
    op_def: OpDef, signature: Signature | None, function: Callable[..., Any], is_numpy: bool, replace: bool
) -> None:
    keywords = check_parameters(op_def, function)
    batched = [signature is not None and signature.has_batch(i) for i in range(len(op_def.inputs))]
    if sum(batched) == 1 and not op_def.inputs[batched.index(True)].is_list:
        batched = [False] * len(batched)  # There is nothing to broadcast it with.

    def from_ops(node: Node, grads: Sequence[Any]) -> list[object]:
        named = {arg.name: y for arg, y in zip(op_def.outputs, node.outputs, strict=True)} | node.attrs
        answers = per_input(op_def, function(*grads, *node.inputs, **{key: named[key] for key in keywords}))
        triples = zip(batched, answers, node.inputs, strict=True)
        return [_each(_sum_tensor, grad, x) if is_batched else grad for is_batched, grad, x in triples]

    build = _as_op(op_def, function, keywords, batched, replace) if is_numpy else from_ops

    @gradient(op_def.name, replace=replace)
    @functools.wraps(function)
    def maker(node: Node, *grads: Tensor) -> object:
        answers = build(node, grads)
        return answers[0] if len(answers) == 1 else answers
