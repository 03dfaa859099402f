"""One op call: a new node inside a graph, and a run on NumPy outside one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from opreg.errors import OpError, locate
from opreg.graph.conversion import graph_for, lift
from opreg.graph.graph import CURRENT, Graph
from opreg.graph.node import Tensor, user_location
from opreg.graph.scopes import within
from opreg.passes import PLAN_PASSES
from opreg.registry.binding import bind, convert_inputs, freeze
from opreg.registry.inference import describe_inputs
from opreg.registry.kernels import PREFERENCE
from opreg.registry.ops import builtin_op
from opreg.registry.store import Cache
from opreg.runtime.calls import Nesting, checked_call
from opreg.runtime.planner import Planner
from opreg.schema.dtypes import DType
from opreg.schema.op_def import OpDef

ndarray = np.ndarray
_INT32_MAX = 2**31 - 1
_HALF_MAX = 65504.0
_OTHER = object()
EAGER = Nesting(PLAN_PASSES, Planner, owns_results=True)


@attrs.frozen
class _Prepared:
    """All that the dtypes and attrs of a call decide."""

    run: Callable[..., Any]
    conversions: tuple[tuple[int, DType], ...]  # Which Python numbers become which dtype.


_prepared: Cache[_Prepared] = Cache(4096)
_op_defs: Cache[OpDef] = Cache(4096)


def call_op(op: str, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
    """`apply` by name. `attrs` may hold the node's `name`."""
    op_def = _op_defs.get(op) or _op_defs.put(op, builtin_op(op))
    if "name" in attrs:
        return apply(op_def, inputs, {k: v for k, v in attrs.items() if k != "name"}, attrs["name"])
    return apply(op_def, inputs, attrs)


def _kind(value: Any) -> Any:
    """What decides how an argument that is not an array is converted; `_OTHER` if that takes a closer look."""
    kind = type(value)
    if kind is int:
        return "int" if -_INT32_MAX <= value <= _INT32_MAX else _OTHER
    if kind is float:
        return "float" if -_HALF_MAX <= value <= _HALF_MAX else _OTHER
    if (kind is list or kind is tuple) and value:
        kinds = set(map(type, value))
        if kinds == {ndarray}:
            return kind, *[x.dtype for x in value]
        if kinds == {int} and min(value) >= -_INT32_MAX and max(value) <= _INT32_MAX:
            return "ints"
    return None if value is None else _OTHER


def apply(op_def: OpDef, args: Sequence[Any], attrs: Mapping[str, Any], name: str | None = None) -> Any:
    """The op's output, or a tuple with one entry per declared output. For an op with none, its node or None."""
    graph = CURRENT.get()
    if graph is not None:
        return _add_node(graph, op_def, args, attrs, name)
    kinds = [x.dtype if type(x) is ndarray else _kind(x) for x in args]
    key = (op_def, PREFERENCE.get(), *kinds, *attrs, *map(freeze, attrs.values()))
    prepared = _prepared.get(key)
    if prepared is None:
        return _apply_slowly(op_def, args, attrs, name, key, kinds)
    try:
        if prepared.conversions:
            args = list(args)
            for position, dtype in prepared.conversions:
                args[position] = np.array(args[position], dtype)
        return prepared.run(*args)
    except Exception as error:
        raise _located(error, op_def, name, args) from error.__cause__


def _located(error: Exception, op_def: OpDef, name: str | None, args: Sequence[Any]) -> Exception:
    return locate(error, op_def.name, name, describe_inputs(op_def, args), user_location())


def _apply_slowly(
    op_def: OpDef, args: Sequence[Any], attrs: Mapping[str, Any], name: str | None, key: Hashable, kinds: list[Any]
) -> Any:
    if (graph := graph_for(list(args))) is not None:
        return within(graph, _add_node)(graph, op_def, args, attrs, name)
    given = args
    try:
        args = convert_inputs(op_def, args, attrs, partial(lift, None))
        run = _prepare(op_def, args, attrs)
        if (conversions := _conversions(op_def, given, args, kinds)) is not None and _can_cache(op_def, attrs):
            _prepared.put(key, _Prepared(run, conversions))
        return run(*args)
    except Exception as error:
        raise _located(error, op_def, name, args) from error.__cause__


def _conversions(
    op_def: OpDef, given: Sequence[Any], arrays: Sequence[Any], kinds: list[Any]
) -> tuple[tuple[int, DType], ...] | None:
    """How to convert later arguments of these kinds; None if each call must be looked at afresh."""
    conversions = []
    for position, (arg, before, after, kind) in enumerate(zip(op_def.inputs, given, arrays, kinds, strict=True)):
        if isinstance(kind, str) and not arg.is_list:
            conversions.append((position, after.dtype))
        elif before is not None:
            if kind is _OTHER or (arg.is_list and type(before) is not list):
                return None
            pairs = zip(before, after, strict=True) if arg.is_list else [(before, after)]
            if not all(x is y and not y.dtype.hasobject for x, y in pairs):
                return None
    return tuple(conversions)


def _can_cache(op_def: OpDef, attrs: Mapping[str, Any]) -> bool:
    """Not with arrays or graphs among the attrs, which may change and should not be kept alive."""
    return not op_def.graph_attrs and not any(
        attr.item_kind == "tensor" and attr.name in attrs for attr in op_def.attrs
    )


def _prepare(op_def: OpDef, arrays: Sequence[Any], attrs: Mapping[str, Any]) -> Callable[..., Any]:
    binding = bind(op_def, arrays, attrs)
    # `bind` hands out one object per distinct call, and the entry keeps it alive.
    key = id(binding), PREFERENCE.get()
    if (prepared := _prepared.get(key)) is not None:
        return prepared.run
    run = checked_call(op_def, binding, attrs, EAGER)
    if _can_cache(op_def, attrs):
        _prepared.put(key, _Prepared(run, ()))
    return run


def _add_node(graph: Graph, op_def: OpDef, args: Sequence[Any], attrs: Mapping[str, Any], name: str | None) -> Any:
    for arg, x in zip(op_def.inputs, args, strict=False):
        if type(x) is not Tensor or x.op.graph is not graph or arg.is_list:
            try:
                args = convert_inputs(op_def, args, attrs, partial(lift, graph, near=args))
            except OpError as error:
                raise _located(error, op_def, name, args) from error.__cause__
            break
    node = graph.add_node(op_def, args, attrs, name)
    outputs = node.outputs
    if len(outputs) == 1:
        return list(outputs[0]) if type(outputs[0]) is list else outputs[0]
    return tuple([list(x) if type(x) is list else x for x in outputs]) if outputs else node
