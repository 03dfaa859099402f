"""Graph-valued attrs as kernels see them: functions from input arrays to a list of output arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from opreg.errors import InvalidArgumentError
from opreg.graph.copying import reinfer
from opreg.graph.graph import Graph
from opreg.limits import MAX_PLANS
from opreg.registry.kernels import PREFERENCE
from opreg.registry.store import Cache
from opreg.schema.arrays import Array, as_array
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec
from opreg.shapes.symbols import SymbolTable


class _Body:
    """Planned once per dtypes and ranks, since a loop's values may change size in every round."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.fed = graph, [*graph.captured, *graph.inputs]
        self.plans: Cache[Any] = Cache(MAX_PLANS)

    def __call__(self, *values: Any) -> list[Array]:
        from opreg.runtime.plan import Plan

        if len(values) != len(self.fed):
            extra = len(self.graph.captured)
            raise InvalidArgumentError(f"the body takes {len(self.fed) - extra} inputs, got {len(values) - extra}")
        arrays = list(map(as_array, values))
        key = (PREFERENCE.get(), *[(array.dtype, array.ndim) for array in arrays])
        if (plan := self.plans.get(key)) is None:
            specs = [TensorSpec(Shape.unknown(array.ndim), array.dtype) for array in arrays]
            effects = [node for node in self.graph.nodes if node.op_def.stateful or not node.flat_outputs]
            plan = self.plans.put(key, Plan(self.graph.outputs, effects, self.fed, specs, owns_results=False))
        return plan.run(arrays)  # type: ignore[no-any-return]


class BoundBody:
    """A body with the outer arrays that it reads."""

    def __init__(self, body: _Body, captures: Sequence[Array]) -> None:
        self._body, self._captures = body, captures

    def __call__(self, *values: Any) -> list[Array]:
        return self._body(*self._captures, *values)

    def infer(self, inputs: Sequence[TensorSpec]) -> list[TensorSpec]:
        """What a call would give, for a loop that makes none."""
        specs = dict(zip(self._body.fed, [*map(TensorSpec.of_array, self._captures), *inputs], strict=True))
        return [tensor.spec for tensor in reinfer(self._body.graph, specs, SymbolTable(may_assume=False)).outputs]


class BodyBinder:
    """Given a node's captured arrays, gives each of its graph-valued attrs as a function, or a list of them."""

    def __init__(self, attrs: Mapping[str, Any]) -> None:
        self._bodies = {
            name: list(map(_Body, value)) if isinstance(value, list) else _Body(value)
            for name, value in attrs.items()
            if isinstance(value[0] if isinstance(value, list) and value else value, Graph)
        }

    def __call__(self, *captures: Array) -> dict[str, Any]:
        remaining = iter(captures)

        def bound(body: _Body) -> Any:
            return BoundBody(body, list(islice(remaining, len(body.graph.captured))))

        return {name: list(map(bound, b)) if isinstance(b, list) else bound(b) for name, b in self._bodies.items()}
