"""`Node` and `Tensor`: an op call in a graph, and one of its results."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from opreg.errors import DTypeError, NotFoundError, OpError, locate
from opreg.graph import core_ops
from opreg.graph.operators import Operators
from opreg.registry.inference import describe_inputs
from opreg.schema.dtypes import DType
from opreg.schema.op_def import OpDef
from opreg.shapes.dim import Dim
from opreg.shapes.forcing import is_traced_user_code
from opreg.shapes.requirements import Requirement
from opreg.shapes.shape import Shape, ShapeLike
from opreg.shapes.spec import TensorSpec

if TYPE_CHECKING:
    from opreg.graph.graph import Graph


def user_location() -> str | None:
    """The file and line of the nearest caller outside opreg."""
    frame: Any = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__", "")[:6] == "opreg.":
        frame = frame.f_back
    return None if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"


class Node:
    """`inputs` and `outputs` have one entry per declared argument: a tensor, a list, or None if it is absent.

    A node read from a file may have an `error`. Its outputs are then unknown, and running it raises.
    """

    __slots__ = (
        "attrs",
        "captures",
        "control_inputs",
        "data_errors",
        "error",
        "flat_inputs",
        "flat_outputs",
        "graph",
        "index",
        "inputs",
        "location",
        "name",
        "op_def",
        "outputs",
        "requirements",
        "values_read",
        "warnings",
    )
    graph: Graph
    index: int
    name: str
    op_def: OpDef
    attrs: dict[str, Any]  # Shared between nodes, so never changed.
    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]
    flat_inputs: tuple[Tensor, ...]  # With the captures at the end.
    flat_outputs: tuple[Tensor, ...]
    captures: tuple[Tensor, ...]  # The outer tensors that graph-valued attrs read.
    control_inputs: tuple[Node, ...]
    requirements: tuple[Requirement, ...]
    warnings: tuple[str, ...]
    data_errors: tuple[str, ...]  # What the kernel is sure to raise.
    values_read: tuple[int, ...]  # The inputs whose values the shape function asked for.
    location: str | None
    error: OpError | None

    @property
    def type(self) -> str:
        return self.op_def.name

    def attr(self, name: str) -> Any:
        if name not in self.attrs:
            raise NotFoundError(self.op_def.unknown_name(name, "attr"))
        return self.attrs[name]

    def locate(self, error: Exception, inputs: Any = None) -> Exception:
        """`error`, saying that it arose here."""
        described = describe_inputs(self.op_def, self.inputs if inputs is None else inputs)
        return locate(error, self.type, self.name, described, self.location)

    def __repr__(self) -> str:
        return f"<Node {self.name!r} {self.type}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _node_of, (self.graph, self.index)


def _node_of(graph: Graph, index: int) -> Node:
    return graph._nodes[index]


def _tensor_of(node: Node, index: int) -> Tensor:
    return node.flat_outputs[index]


class Tensor(Operators):
    """Output number `index` of the node `op`. It has a shape and a dtype, but no data until the graph runs."""

    __slots__ = ("declared_shapes", "given_name", "index", "op", "spec")

    def __init__(self, op: Node, index: int, spec: TensorSpec) -> None:
        self.op, self.index, self.spec = op, index, spec
        self.given_name: str | None = None
        self.declared_shapes: tuple[Shape, ...] = ()

    @property
    def name(self) -> str:
        if self.given_name is not None:
            return self.given_name
        return self.op.name if len(self.op.flat_outputs) == 1 else f"{self.op.name}:{self.index}"

    @property
    def graph(self) -> Graph:
        return self.op.graph

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def dtype(self) -> DType | None:
        return self.spec.dtype

    @property
    def ndim(self) -> int | None:
        return self.spec.shape.rank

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
            return core_ops.call(op, self, other)
        return NotImplemented

    def __eq__(self, other: object) -> Any:
        return self._compare(other, core_ops.EQUAL)

    def __ne__(self, other: object) -> Any:
        return self._compare(other, core_ops.NOT_EQUAL)

    __hash__ = object.__hash__

    def _no_data(self, *_: Any, **__: Any) -> NoReturn:
        raise DTypeError(f"{self!r} has no value until its graph runs; use opreg's ops on it, such as opreg.where")

    __bool__ = __array__ = __float__ = __int__ = _no_data

    def __len__(self) -> int:
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r} {self.spec}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _tensor_of, (self.op, self.index)


class TensorComparison(Operators):
    """`a == b` for two tensors: elementwise when used as a tensor, and identity when a list or dict asks."""

    def __init__(self, op: str, a: Tensor, b: Tensor) -> None:
        self._op, self._a, self._b = op, a, b

    @cached_property
    def tensor(self) -> Tensor:
        return core_ops.call(self._op, self._a, self._b)  # type: ignore[no-any-return]

    def __bool__(self) -> bool:
        if self._a is not self._b and is_traced_user_code(1):
            self._a._no_data()
        return (self._a is self._b) == (self._op == core_ops.EQUAL)

    def __getattr__(self, name: str) -> Any:
        if name not in ("shape", "dtype", "ndim", "name", "op", "graph"):
            raise AttributeError(name)
        return getattr(self.tensor, name)
