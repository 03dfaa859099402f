"""Adds the nodes behind one of opreg's functions: on ragged tensors, through operators, or of a gradient."""

from __future__ import annotations

import numpy as np

from opreg.errors import DTypeError, KernelError, NotFoundError, OpError, OutOfRangeError, ShapeError
from opreg.graph import Tensor, convert_to_tensor
from opreg.graph.composite import Composite, leaves_of
from opreg.graph.copying import ancestors
from opreg.testing.comparing import difference
from opreg.testing.faults import Fault, describe_error
from opreg.testing.fuzzing.builder import SIZES, Builder, Value
from opreg.testing.fuzzing.calls import CALLS
from opreg.testing.fuzzing.interpreter import Refused
from opreg.transforms import gradients

_DTYPES = ("float32", "float32", "float64", "int32", "int64")


def _subject(b: Builder) -> Value:
    is_ragged = b.chance(0.65)
    if value := b.pick(lambda x: isinstance(x, Composite) == is_ragged and x.ndim > 0 and x.dtype.kind in "if"):
        return value
    dtype, shape = b.random.choice(_DTYPES), tuple(b.random.choices(SIZES, k=b.random.randint(1, 3)))
    if is_ragged:
        return b.ragged(dtype, shape[2:], b.random.choice((1, 1, 2)))
    array = b.array(shape, dtype)
    return Value(b.fed(array), array)


def add_function(b: Builder) -> None:
    """The function runs on arrays first. In the graph it must give the same, unless it lacks a rank."""
    x = _subject(b)
    make = b.random.choice(CALLS)
    function, others = make(b, x)
    try:
        expected = function(x.real, *(y.real if isinstance(y, Value) else y for y in others))
    except (OpError, IndexError):  # NumPy indexes an array itself.
        return
    inputs = [x.symbolic, *(y.symbolic if isinstance(y, Value) else b.operand(y) for y in others)]
    tensors = [leaf for leaf in leaves_of(inputs) if isinstance(leaf, Tensor)]
    what = make.__name__.strip("_").replace("_", " ")
    try:
        with b.graph:
            result = function(*inputs)
        b.add_result(result)
    except (OpError, Refused) as error:
        if any(tensor.ndim is None for tensor in tensors):
            raise Refused from error
        b.results = b.results if isinstance(error, Refused) else [tensor.op for tensor in tensors]
        problem = f"{describe_error(error.__cause__ or error)}, though the same call runs on arrays"
        raise Fault(f"a call to {what} fails in a graph", problem) from error
    found = [b.interpreter.values[x] if isinstance(x, Tensor) else x for x in leaves_of(result)]
    # A dim that is uniform on arrays may be ragged in the graph, which changes the components.
    if list(map(np.ndim, found)) == list(map(np.ndim, leaves_of(expected))):
        operands = [b.interpreter.values[tensor] for tensor in tensors]
        for a, e in zip(found, leaves_of(expected), strict=True):
            if mismatch := difference("the result", np.asarray(a), np.asarray(e), operands):
                raise Fault(f"a call to {what} differs in a graph", f"{mismatch} as on arrays")


def add_gradient(b: Builder) -> None:
    """Wherever the graph runs, a gradient that can be built has the shape of its input."""
    y = b.pick(lambda x: x.dtype.kind == "f")
    nodes = ancestors([leaves_of(y.symbolic)[0].op]) if y else []
    xs = [t for node in nodes[:-1] for t in node.flat_outputs if t.dtype is not None and t.dtype.kind == "f"]
    if y is None or not xs:
        return
    xs, flat = b.random.sample(xs, min(len(xs), 2)), leaves_of(y.real)[0]
    seed = b.operand(b.array(flat.shape, flat.dtype)) if b.chance(0.5) else None
    try:
        with b.graph:
            grads = [g if g is None else convert_to_tensor(g) for g in gradients([y.symbolic], xs, [seed])]
    except (OpError, NotImplementedError) as error:
        lacks_rank = any(tensor.ndim is None for node in nodes for tensor in node.flat_outputs)
        if not isinstance(error, KernelError) and (lacks_rank or not isinstance(error, OpError) or _is_declined(error)):
            raise Refused from error
        b.results = nodes[-1:]
        raise Fault("a gradient cannot be built", describe_error(error)) from error
    for x, grad in zip(xs, grads, strict=True):
        if grad is not None:
            try:
                b.add_result(grad)
            except Refused as refusal:
                if not isinstance(refusal.__cause__, ShapeError | OutOfRangeError):
                    raise  # It may refuse data, such as a singular matrix.
                raise Fault("a gradient fails", describe_error(refusal.__cause__)) from refusal
            if (found := b.interpreter.values[grad].shape) != (wanted := b.interpreter.values[x].shape):
                raise Fault("a gradient has the wrong shape", f"{grad.name} is {found}, but {x.name} is {wanted}")


def _is_declined(error: OpError) -> bool:
    return isinstance(error, NotFoundError) or (isinstance(error, DTypeError) and "complex" in error.message)
