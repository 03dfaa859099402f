"""`Node` and `Tensor`: an op call in a graph, and one of its results."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from opreg.errors import NotFoundError, NotTraceableError, OpError, locate
from opreg.graph import core_ops
from opreg.graph.array_methods import ArrayMethods
from opreg.graph.operators import comparands, operands
from opreg.registry.binding import flatten_args, map_args
from opreg.registry.inference import describe_inputs
from opreg.schema.dtypes import DType
from opreg.schema.op_def import OpDef
from opreg.shapes.dim import Dim
from opreg.shapes.forcing import TRACING
from opreg.shapes.requirements import Requirement
from opreg.shapes.shape import Shape, ShapeLike
from opreg.shapes.spec import TensorSpec

if TYPE_CHECKING:
    from opreg.graph.graph import Graph


def user_location() -> str | None:
    """The file and line of the nearest caller outside opreg, and outside the libraries that hand tensors on to it."""
    frame: Any = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__", "").startswith(("opreg.", "numpy.", "einops.")):
        frame = frame.f_back
    return None if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"


class Node:
    """`inputs` and `outputs` have one entry per declared argument: a tensor, a list, or None if it is absent.

    A node read from a file may have an `error`. Its outputs are then unknown, and running it raises.
    """

    __slots__ = (
        "attrs",
        "bodies",
        "captures",
        "control_inputs",
        "data_errors",
        "error",
        "flat_inputs",
        "flat_outputs",
        "graph",
        "has_effects",
        "index",
        "inputs",
        "location",
        "name",
        "op_def",
        "outputs",
        "requirements",
        "source",
        "values_read",
        "warnings",
    )

    def __init__(
        self,
        graph: Graph,
        op_def: OpDef,
        inputs: Sequence[Any],
        attrs: dict[str, Any],
        name: str,
        location: str | None = None,
        control_inputs: Sequence[Node] = (),
    ) -> None:
        self.graph, self.op_def, self.name, self.location = graph, op_def, name, location
        self.attrs = attrs  # Shared between nodes, so never changed.
        self.index = -1  # Its place in the graph, once it has one.
        self.bodies: tuple[Graph, ...] = _graphs_among(attrs) if op_def.graph_attrs or op_def.is_opaque else ()
        self.control_inputs = tuple(control_inputs)
        self.set_inputs(inputs, ())
        self.outputs: tuple[Any, ...] = ()
        self.flat_outputs: tuple[Tensor, ...] = ()
        self.requirements: tuple[Requirement, ...] = ()
        self.warnings: tuple[str, ...] = ()
        self.data_errors: tuple[str, ...] = ()  # What the kernel is sure to raise.
        self.values_read: tuple[int, ...] = ()  # The inputs whose values the shape function asked for.
        self.has_effects = op_def.stateful  # For an op with bodies or a decomposition, the nodes in those decide.
        self.source: Node | None = None  # In a plan, the node that this one was decomposed from.
        self.error: OpError | None = None

    def set_inputs(self, inputs: Sequence[Any], captures: Sequence[Tensor]) -> None:
        """`captures` are the outer tensors that the bodies read. `flat_inputs` has them at its end."""
        self.inputs: tuple[Any, ...] = tuple(inputs)
        self.captures = tuple(captures)
        self.flat_inputs: tuple[Tensor, ...] = (*flatten_args(inputs), *captures)

    def set_outputs(self, specs: Sequence[Any]) -> None:
        if len(specs) == 1 and type(specs[0]) is TensorSpec:
            self.outputs = self.flat_outputs = (Tensor(self, 0, specs[0]),)
        else:
            numbers = itertools.count()
            self.outputs = tuple(map_args(lambda spec: Tensor(self, next(numbers), spec), specs))
            self.flat_outputs = tuple(flatten_args(self.outputs))

    @property
    def type(self) -> str:
        """The name of its op."""
        return self.op_def.name

    def attr(self, name: str) -> Any:
        """The value of an attr."""
        if name not in self.attrs:
            raise NotFoundError(self.op_def.unknown_name(name, "attr"))
        return self.op_def.visible_attrs(self.attrs)[name]

    def captures_of(self, body: Graph) -> tuple[Tensor, ...]:
        """The outer tensors that one of the node's bodies reads."""
        start = sum(len(earlier.captured) for earlier in self.bodies[: self.bodies.index(body)])
        return self.captures[start : start + len(body.captured)]

    def locate(self, error: Exception, inputs: Sequence[Any] | None = None) -> Exception:
        """`error`, saying that it arose here, or in the node that the user wrote and that this one is a part of."""
        if self.source is not None:
            return self.source.locate(error)
        described = describe_inputs(self.op_def, self.inputs if inputs is None else inputs)
        return locate(error, self.type, self.name, described, self.location)

    def __repr__(self) -> str:
        return f"<Node {self.name!r} {self.type}>"

    def __copy__(self) -> Node:
        twin = object.__new__(Node)
        for name in self.__slots__:
            setattr(twin, name, getattr(self, name))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return _node_of, (self.graph, self.index)


def _graphs_among(attrs: dict[str, Any]) -> tuple[Graph, ...]:
    items = [item for value in attrs.values() for item in (value if isinstance(value, list | tuple) else [value])]
    return tuple([item for item in items if hasattr(item, "infer_as_body")])


def _node_of(graph: Graph, index: int) -> Node:
    return graph._nodes[index]


def _tensor_of(node: Node, index: int) -> Tensor:
    return node.flat_outputs[index]


class Tensor(ArrayMethods):
    """Output number `index` of the node `op`. It has a shape and a dtype, but no data until the graph runs."""

    __slots__ = ("declared_shapes", "given_name", "index", "op", "spec")

    def __init__(self, op: Node, index: int, spec: TensorSpec) -> None:
        self.op, self.index, self.spec = op, index, spec
        self.given_name: str | None = None
        self.declared_shapes: tuple[Shape, ...] = ()

    @property
    def name(self) -> str:
        """The name to fetch it by."""
        if self.given_name is not None:
            return self.given_name
        return self.op.name if len(self.op.flat_outputs) == 1 else f"{self.op.name}:{self.index}"

    @property
    def graph(self) -> Graph:
        """The graph that holds it."""
        return self.op.graph

    @property
    def shape(self) -> Shape:
        """As inferred, with a symbolic dim for each size that is open."""
        return self.spec.shape

    @property
    def dtype(self) -> DType | None:
        """None if only a run will tell."""
        return self.spec.dtype

    @property
    def ndim(self) -> int | None:
        """The rank, or None if it is not known."""
        return self.spec.shape.rank

    def consumers(self) -> list[Node]:
        """The nodes that read this tensor."""
        return self.op.graph.consumers(self)

    @property
    def use_count(self) -> int:
        """How many nodes read it, and one more if it is among the graph's outputs."""
        return self.op.graph.use_count(self)

    def get_shape(self) -> Shape:
        return self.spec.shape

    def set_shape(self, shape: ShapeLike) -> None:
        """Declares what inference could not know, or names it. Every run checks it."""
        from opreg.graph.declared_shapes import declare_shape

        declare_shape(self, Shape(shape))

    def _compare(self, other: Any, op: str) -> Any:
        if isinstance(other, Tensor):
            return TensorComparison(op, self, other)
        if isinstance(other, int | float | complex | str | bytes | list | Dim | np.ndarray | np.generic):
            return core_ops.call(op, *comparands(*operands(self, other)))
        return NotImplemented

    def __eq__(self, other: object) -> Any:
        return self._compare(other, core_ops.EQUAL)

    def __ne__(self, other: object) -> Any:
        return self._compare(other, core_ops.NOT_EQUAL)

    __hash__ = object.__hash__

    def _no_data(self, *_: Any, **__: Any) -> NoReturn:
        raise NotTraceableError(
            f"{self!r} has no value until its graph runs; use opreg's ops on it, such as opreg.where or opreg.cond, "
            "np.stack in place of np.array, and opreg.constant(array)[tensor] in place of array[tensor]"
        )

    __bool__ = __float__ = __int__ = _no_data
    if not TYPE_CHECKING:  # Or `array + tensor` would seem to give an array.
        __array__ = _no_data

    def __len__(self) -> int:
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r} {self.spec}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _tensor_of, (self.op, self.index)


class TensorComparison(ArrayMethods):
    """`a == b` for two tensors: elementwise when used as a tensor, and outside a trace, identity if a list asks."""

    def __init__(self, op: str, a: Tensor, b: Tensor) -> None:
        self._op, self._a, self._b = op, a, b

    @cached_property
    def tensor(self) -> Tensor:
        return core_ops.call(self._op, *comparands(*operands(self._a, self._b)))  # type: ignore[no-any-return]

    def __bool__(self) -> bool:
        if self._a is not self._b and TRACING.get() is not None:
            self._a._no_data()
        return (self._a is self._b) == (self._op == core_ops.EQUAL)

    def __getattr__(self, name: str) -> Any:
        if name not in ("shape", "dtype", "ndim", "name", "op", "graph"):
            raise AttributeError(name)
        return getattr(self.tensor, name)
