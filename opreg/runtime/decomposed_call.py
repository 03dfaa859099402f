"""Runs an op that has a decomposition in place of a kernel, outside a plan or where a plan could not expand it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import attrs

from opreg.errors import NotKnownError, OpError
from opreg.graph import Graph, Node, Tensor
from opreg.graph.copying import ancestors
from opreg.limits import MAX_PLANS
from opreg.passes import Pass
from opreg.registry.binding import flatten_args, map_args
from opreg.registry.store import Cache
from opreg.runtime.request import MakeRunner, Request, Runner
from opreg.schema.arrays import Array, frozen
from opreg.schema.op_def import OpDef
from opreg.shapes import Shape, TensorSpec
from opreg.shapes.symbols import SymbolTable
from opreg.transforms.decomposition import expand


@attrs.frozen
class _Needs:
    """What the decomposition has turned out to read, beyond dtypes and ranks."""

    sizes: bool = False
    values: frozenset[int] = frozenset()  # Positions among the flat inputs.


@attrs.frozen
class _Expansion:
    runner: Runner
    outputs: list[Any]  # A tensor, a list or None per declared output.


class DecomposedCall:
    """Takes one argument per declared input and then the captures, and answers as a kernel does."""

    def __init__(
        self,
        op_def: OpDef,
        given_attrs: Mapping[str, Any],
        passes: Sequence[Pass],
        make_runner: MakeRunner,
        owns_results: bool,
    ) -> None:
        self._op_def, self._attrs, self._owns_results = op_def, given_attrs, owns_results
        self._passes, self._make_runner = passes, make_runner
        self._needs = _Needs()
        self._expansions: Cache[_Expansion] = Cache(MAX_PLANS)

    def __call__(self, *args: Any) -> Any:
        arrays = flatten_args(args)
        try:
            expansion = self._expansion_for(args, arrays)
            results = iter(expansion.runner.run(arrays))
        except OpError as error:
            error.op = None  # The caller tells it of this op and its real inputs, rather than of a part.
            raise
        outputs = map_args(lambda _: next(results), expansion.outputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _expansion_for(self, args: Sequence[Any], arrays: Sequence[Array]) -> _Expansion:
        while True:
            needs = self._needs
            key: list[Hashable] = [needs.sizes, *[(x.dtype, x.shape if needs.sizes else x.ndim) for x in arrays]]
            key += [(position, _contents(arrays[position])) for position in needs.values if position < len(arrays)]
            key += [tuple([x is None for x in arg]) for arg in args if type(arg) is list]
            if (expansion := self._expansions.get(tuple(key))) is not None:
                return expansion
            node, fed = self._add_node(args, needs)
            try:
                return self._expansions.put(tuple(key), self._expand(node, fed))
            except NotKnownError as error:
                self._needs = _more_than(needs, error, fed)
                if self._needs == needs:
                    raise

    def _add_node(self, args: Sequence[Any], needs: _Needs) -> tuple[Node, list[Tensor]]:
        graph = Graph(symbols=SymbolTable(may_assume=False))
        fed: list[Tensor] = []

        def add_input(array: Array) -> Tensor:
            if len(fed) in needs.values:
                spec = TensorSpec.of_array(frozen(array))
            else:
                shape = Shape.of(array.shape) if needs.sizes else Shape.unknown(array.ndim)
                spec = TensorSpec.of(graph.symbols.declare_input(shape, f"x{len(fed)}"), array.dtype)
            fed.append(graph.add_input(spec, location=None))
            return fed[-1]

        tensors, count = map_args(add_input, args), len(self._op_def.inputs)
        captures = tensors[count:]
        return graph.add_node(self._op_def, tensors[:count], self._attrs, location=None, captures=captures), fed

    def _expand(self, node: Node, fed: list[Tensor]) -> _Expansion:
        outputs = expand(node)
        results, parts = flatten_args(outputs), node.graph.nodes[node.index + 1 :]
        if any(tensor.op is node for part in parts for tensor in part.flat_inputs):
            raise NotKnownError("the decomposition reads a size of the op's own output")
        effects = [part for part in parts if part.has_effects]
        specs = [tensor.spec for tensor in fed]
        request = Request(results, effects, fed, specs, self._passes, self._owns_results)
        return _Expansion(self._make_runner(request), outputs)


def _contents(array: Array) -> Hashable:
    return array.shape, tuple(array.flat) if array.dtype.hasobject else array.tobytes()


def _more_than(needs: _Needs, error: NotKnownError, fed: Sequence[Tensor]) -> _Needs:
    if isinstance(error.tensor, Tensor) and (error.tensor.op.flat_inputs == () or needs.sizes):
        sources = set(ancestors([error.tensor.op]))
        return _Needs(needs.sizes, needs.values | {i for i, tensor in enumerate(fed) if tensor.op in sources})
    if not needs.sizes:
        return _Needs(True, needs.values)
    # A size that depends on data mostly comes from an input that holds sizes or axes.
    integers = {i for i, tensor in enumerate(fed) if tensor.dtype is not None and tensor.dtype.kind in "iub"}
    return _Needs(True, needs.values | integers if not integers <= needs.values else frozenset(range(len(fed))))
