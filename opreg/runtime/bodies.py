"""Graph-valued attrs as kernels see them: functions from input arrays to a list of output arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from opreg.errors import InvalidArgumentError
from opreg.graph import Graph
from opreg.graph.copying import effects_of, reinfer
from opreg.limits import MAX_PLANS
from opreg.passes import Pass
from opreg.registry.kernels import PREFERENCE
from opreg.registry.store import Cache
from opreg.runtime.request import MakeRunner, Request, Runner
from opreg.schema.arrays import Array, as_array
from opreg.shapes import Shape, TensorSpec
from opreg.shapes.symbols import SymbolTable


class _Body:
    """Planned with the passes of the plan that it is in, and with the constants that it captures."""

    def __init__(
        self, graph: Graph, captures: Sequence[TensorSpec], passes: Sequence[Pass], make_runner: MakeRunner
    ) -> None:
        self.graph, self.fed = graph, [*graph.captured, *graph.inputs]
        self._constants = {position: spec for position, spec in enumerate(captures) if spec.is_constant}
        self._passes, self._make_runner = passes, make_runner
        self._runners: Cache[Runner] = Cache(MAX_PLANS)

    def bind(self, arrays: Sequence[Array]) -> Callable[..., list[Array]]:
        """The function that runs the body on captures and inputs of just these dtypes and shapes."""
        if len(arrays) != len(self.fed):
            extra = len(self.graph.captured)
            raise InvalidArgumentError(f"the body takes {len(self.fed) - extra} inputs, got {len(arrays) - extra}")
        key = (PREFERENCE.get(), *[(array.dtype, array.ndim) for array in arrays])
        runner = self._runners.get(key) or self._runners.put(key, self._plan(arrays))
        return runner.bind(tuple([array.shape for array in arrays]))

    def _plan(self, arrays: Sequence[Array]) -> Runner:
        specs = [
            self._constants.get(position) or TensorSpec(Shape.unknown(array.ndim), array.dtype)
            for position, array in enumerate(arrays)
        ]
        request = Request(self.graph.outputs, effects_of(self.graph), self.fed, specs, self._passes, owns_results=False)
        return self._make_runner(request)


class BoundBody:
    """A body with the outer arrays that it reads."""

    def __init__(self, body: _Body, captures: Sequence[Array]) -> None:
        self._body, self._captures = body, captures
        self._last: tuple[object, Callable[..., list[Array]]] = None, list

    def __call__(self, *values: object) -> list[Array]:
        return self.run(*map(as_array, values))

    def run(self, *arrays: Array) -> list[Array]:
        """A call that converts nothing. It finds its plan at once if the last call had such arrays, as in a loop."""
        kinds, (last_kinds, function) = [(array.dtype, array.shape) for array in arrays], self._last
        if kinds != last_kinds:
            function = self._body.bind([*self._captures, *arrays])
            self._last = kinds, function
        return function(*self._captures, *arrays)

    def infer(self, inputs: Sequence[TensorSpec]) -> list[TensorSpec]:
        """What a call would give, for a loop that makes none."""
        specs = dict(zip(self._body.fed, [*map(TensorSpec.of_array, self._captures), *inputs], strict=True))
        return [tensor.spec for tensor in reinfer(self._body.graph, specs, SymbolTable(may_assume=False)).outputs]

    @property
    def declared(self) -> list[TensorSpec]:
        """What the body's outputs were found to be when it was built."""
        return [tensor.spec for tensor in self._body.graph.outputs]


class BodyBinder:
    """Given a node's captured arrays, gives each of its graph-valued attrs as a function, or a list of them."""

    def __init__(
        self, attrs: Mapping[str, Any], captures: Sequence[TensorSpec], passes: Sequence[Pass], make_runner: MakeRunner
    ) -> None:
        specs = iter(captures)

        def prepare(graph: Graph) -> _Body:
            return _Body(graph, list(islice(specs, len(graph.captured))), passes, make_runner)

        self._bodies = {
            name: list(map(prepare, value)) if isinstance(value, list) else prepare(value)
            for name, value in attrs.items()
            if isinstance(value[0] if isinstance(value, list) and value else value, Graph)
        }

    def __call__(self, *captures: Array) -> dict[str, BoundBody | list[BoundBody]]:
        remaining = iter(captures)
        return {
            name: [_bind(item, remaining) for item in body] if isinstance(body, list) else _bind(body, remaining)
            for name, body in self._bodies.items()
        }


def _bind(body: _Body, captures: Iterator[Array]) -> BoundBody:
    return BoundBody(body, list(islice(captures, len(body.graph.captured))))
