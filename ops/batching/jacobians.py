"""`jacobian`: the function runs once, and its gradient is batched over the elements of its result."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError
from opreg.graph import Dense, Graph, Node, Tensor, convert_to_tensor
from opreg.graph.composite import leaves_of, map_leaves, map_values
from opreg.graph.copying import ancestors, effects_of
from opreg.graph.scopes import within
from opreg.ops.array_tools import sizes_of
from opreg.ops.batching.batcher import Batcher
from opreg.ops.batching.mapping import gather_results
from opreg.ops.batching.staging import Traced, staged
from opreg.ops.control.branches import check_callable
from opreg.ops.control.nests import Layout, Nest, as_tensors, describe, values_of, with_values
from opreg.ops.control.scans import Results
from opreg.ops.ragged import assembly, levels
from opreg.runtime.differentiation import Differentiated, gradients_like
from opreg.shapes import TensorSpec
from opreg.transforms.bodies import copy_nodes, new_body


@attrs.frozen(eq=False)
class _Pullback:
    """The gradients of one result of the function, given a `seed` of the shape of its flat values."""

    seed: Tensor
    grads: Results
    tensors: Sequence[Tensor]

    @classmethod
    def of(cls, example: Graph, y: Dense, watched: Nest) -> _Pullback:
        if y is None or y.dtype is None or y.dtype.kind != "f":
            raise DTypeError(f"only float results have a Jacobian, got {describe(y)}")
        flat = example.adopt(levels.flat_of(y))
        seed = example.add_input(TensorSpec(flat.shape, flat.dtype))
        grads = Layout(as_tensors(gradients_like(watched, flat, seed)))
        results = Results.of(grads, [False] * len(values_of(grads.nest)))
        return cls(seed, results, list(map(raw.Identity, results.tensors)))

    def jacobian(self, example: Graph, y: Dense, forward: Mapping[Tensor, Tensor], shared: Sequence[Node]) -> Nest:
        """`y` is the result in the current graph, and `forward` has the copies of what the `shared` nodes give."""
        flat = levels.flat_of(y)
        count = raw.Size(flat, out_type="int64")
        units = raw.MatrixDiag(raw.Fill([count], np.ones((), flat.dtype)))
        seeds = raw.Reshape(units, raw.ConcatV2([[count], sizes_of(flat)], 0))
        batcher = Batcher(example, seeds)
        batcher.skip(shared, forward)
        batcher.map(self.seed, seeds)
        nodes = ancestors(tensor.op for tensor in self.tensors)
        batcher.run_nodes(nodes, self.tensors, {self.tensors[i] for i in self.grads.joined})
        dtype = levels.splits_dtype(*values_of(self.grads.layout.nest))
        return map_values(lambda rows: _under(y, rows), gather_results(batcher, self.grads, self.tensors, dtype))


def _under(y: Dense, rows: Dense) -> Nest:
    """`rows` has an entry for each element of `y`. The result has the axes of `y` in place of that axis."""
    if not levels.is_ragged(rows):
        sizes = raw.ConcatV2([sizes_of(levels.flat_of(y)), sizes_of(rows)[1:]], 0)
        return assembly.nest(levels.partitions_of(y), raw.Reshape(rows, sizes))
    if y.ndim == 0:
        return rows[0]
    return assembly.nest(levels.peel(y, levels.rank(y) - 1, levels.splits_dtype(rows))[0], rows)


class _Jacobian:
    def __init__(self, function: Differentiated) -> None:
        self._function = function

    def __call__(self, *args: object, **kwargs: object) -> Any:
        return staged(self._begin, (self._function.as_data(args), kwargs))

    def _begin(self, arguments: tuple[tuple[object, ...], dict[str, object]]) -> Traced:
        example = new_body()
        watched, value, aux = within(example, self._function.evaluate)(*arguments)
        value, aux = map_leaves(within(example, _adopted), (within(example, as_tensors)(value), aux))
        operands = watched, value, aux, self._function.has_aux
        return Traced(example, operands, lambda: self._finish(example, watched, value, aux))

    def _finish(self, example: Graph, watched: Nest, value: Nest, aux: Nest) -> Nest:
        read = [leaf.op for leaf in leaves_of((value, aux)) if isinstance(leaf, Tensor)]
        effects, count = effects_of(example), len(example.nodes)
        pullbacks = [within(example, _Pullback.of)(example, y, watched) for y in values_of(value)]
        # Only now, since a gradient may have given a loop more results. Random ops among these draw once.
        read += [tensor.op for pullback in pullbacks for tensor in pullback.tensors]
        shared = [node for node in ancestors([*read, *effects]) if node.index < count]
        forward = copy_nodes(shared, {inner: outer for outer, inner in example.outer_tensors.items()})
        value, aux = map_leaves(lambda leaf: forward[leaf] if isinstance(leaf, Tensor) else leaf, (value, aux))
        pairs = zip(pullbacks, values_of(value), strict=True)
        result = with_values(value, [pullback.jacobian(example, y, forward, shared) for pullback, y in pairs])
        return (result, aux) if self._function.has_aux else result


def _adopted(leaf: object) -> object:
    return convert_to_tensor(cast(Tensor, leaf)) if hasattr(leaf, "graph") else leaf


def jacobian(fn: Callable[..., object], argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Callable[..., Any]:
    """A function that gives the derivative of each element of `fn`'s result by each of the arguments at `argnums`.

    For a result `y` and an argument `x` it has the shape `y.shape + x.shape`. For nests it is the nest of the results,
    with that of the arguments in each place. With `has_aux`, `fn` returns `(value, aux)`, and this `(jacobian, aux)`.
    """
    check_callable(fn=fn)
    return _Jacobian(Differentiated(fn, argnums, has_aux))
