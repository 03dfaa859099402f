"""`Graph`: nodes in the order they were added, which is an order they can run in."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self

from opreg.errors import AlreadyExistsError, InvalidArgumentError, NotFoundError, OpError, did_you_mean
from opreg.graph import core_ops
from opreg.graph.composite import leaves_of
from opreg.graph.header import Header
from opreg.graph.inference_cache import Inferred, cache_key, is_repeatable
from opreg.graph.node import Node, Tensor, user_location
from opreg.graph.snapshots import Snapshots
from opreg.graph.traced import Traced
from opreg.graph.weights import read_weights
from opreg.isolation import with_settings
from opreg.limits import MAX_LIST_LENGTH, MAX_NESTING, MAX_NODES, MAX_PLANS
from opreg.registry.binding import bind, map_args
from opreg.registry.inference import infer, unknown_outputs
from opreg.registry.store import Cache
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.schema.op_def import OpDef
from opreg.shapes.atoms import key_of
from opreg.shapes.conditions import Truth
from opreg.shapes.context import InferenceContext
from opreg.shapes.dim import Dim, split_constant
from opreg.shapes.forcing import TRACING
from opreg.shapes.requirements import Requirement
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec
from opreg.shapes.symbols import SymbolTable

if TYPE_CHECKING:
    from opreg.graph.types import TensorLike

CURRENT: ContextVar[Graph | None] = ContextVar("opreg_graph", default=None)
_ENCLOSING: ContextVar[tuple[Graph | None, ...]] = ContextVar("opreg_enclosing_graphs", default=())
_CALLER = "caller"


class Graph:
    """Inside `with Graph() as g:` an op call adds a node, and is checked at once.

    With a `parent` it is a body, the value of a graph-valued attr: its placeholders are its `inputs`, it may read
    the parent's tensors, and `outputs` must be set. For other graphs `outputs` is what files record as the result.
    """

    def __init__(self, parent: Graph | None = None, *, symbols: SymbolTable | None = None) -> None:
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        if self.depth > MAX_NESTING:
            raise InvalidArgumentError(f"bodies nest deeper than {MAX_NESTING}")
        self.symbols: SymbolTable = symbols or SymbolTable(parent.symbols.may_assume if parent else True)
        self.outputs: list[Any] = []
        self.composites: dict[str, Any] = {}  # Ragged tensors and the like that can be fed or fetched by name.
        self.annotations: dict[str, TensorSpec] = {}  # What a file claims of its tensors: checked, never trusted.
        self.header: Header | None = None  # Of the ONNX file that it was read from.
        self.traced: Traced | None = None  # If it is the trace of a function.
        self.captured: list[Tensor] = []  # The placeholders that stand for outer tensors.
        self.outer_tensors: dict[Tensor, Tensor] = {}  # Each outer tensor, with its placeholder.
        self.scope = ""
        self.control_inputs: tuple[Node, ...] = ()
        self.plans: Cache[Any] = Cache(MAX_PLANS)
        self.prepared_constants: Cache[Any] = Cache(MAX_NODES)  # What its plans have made of its constants.
        self.snapshots: Snapshots = parent.snapshots if parent else Snapshots()
        self.expansion_depth: int = parent.expansion_depth if parent else 0  # Of decompositions within each other.
        self._inferred: Cache[Inferred] = Cache()
        # Indexes, brought up to date when they are asked, each with the number of nodes that it covers.
        self._consumers: dict[Tensor, dict[Node, None]] = {}
        self._dim_sources: dict[str, tuple[Tensor, int, int]] = {}
        self._consumers_cover = self._dim_sources_cover = 0
        self._nodes: list[Node] = []
        self._node_names: dict[str, Node] = {}
        self._name_counts: dict[str, int] = {}
        self._tensor_names: dict[str, Tensor] = {}

    def __enter__(self) -> Self:
        _ENCLOSING.set((*_ENCLOSING.get(), CURRENT.get()))
        CURRENT.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        *outer, previous = _ENCLOSING.get()
        _ENCLOSING.set(tuple(outer))
        CURRENT.set(previous)

    def as_default(self) -> Self:
        return self

    # Looking.

    @property
    def nodes(self) -> Sequence[Node]:
        """In the order they were added."""
        return tuple(self._nodes)

    @property
    def inputs(self) -> list[Tensor]:
        """The placeholders, apart from those for captured tensors."""
        captured = set(self.captured)
        return [t for n in self._nodes if n.type in core_ops.FEEDABLE and (t := n.flat_outputs[0]) not in captured]

    @property
    def weights(self) -> dict[str, Array]:
        """The float constants by name, as read-only arrays, but for lone numbers that were given no name."""
        return read_weights(self)

    @property
    def requirements(self) -> list[Requirement]:
        """The conditions on sizes that its nodes need, and that could not be proven."""
        return [requirement for node in self._nodes for requirement in node.requirements]

    def bodies(self, node: Node) -> Iterator[Graph]:
        """The graphs among a node's attrs."""
        return iter(node.bodies)

    def consumers(self, tensor: Tensor) -> list[Node]:
        return list(self._consumer_table().get(tensor, ()))

    def use_count(self, tensor: Tensor) -> int:
        """How many nodes read the tensor, and one more if it is among the outputs."""
        return len(self.consumers(tensor)) + any(tensor is output for output in leaves_of(self.outputs))

    def _consumer_table(self) -> dict[Tensor, dict[Node, None]]:
        if self._consumers_cover < len(self._nodes):
            for node in self._nodes[self._consumers_cover :]:
                for tensor in node.flat_inputs:
                    self._consumers.setdefault(tensor, {})[node] = None
            self._consumers_cover = len(self._nodes)
        return self._consumers

    def source_of(self, dim: Dim) -> tuple[Tensor, int, int] | None:
        """A tensor, an axis, and the number to add to that size to get `dim`.

        It is the first such tensor, since a later one would make the result depend on more than it must.
        """
        for node in self._nodes[self._dim_sources_cover :]:
            for tensor in node.flat_outputs:
                for key, axis, constant in symbolic_axes(tensor.shape):
                    self._dim_sources.setdefault(key, (tensor, axis, constant))
        self._dim_sources_cover = len(self._nodes)
        variable, wanted = split_constant(dim)
        if (found := self._dim_sources.get(key_of(variable))) is not None:
            return found[0], found[1], wanted - found[2]
        return self.parent.source_of(dim) if self.parent else None

    def forget_shapes_from(self, node: Node) -> None:
        """Drops what was derived from the shapes of this node and those after it."""
        self._dim_sources_cover = min(self._dim_sources_cover, node.index)
        self.plans.clear()

    def from_sizes(self, sizes: Array, dtype: DType) -> Tensor | None:
        """A tensor that holds these symbolic sizes, if this kind of graph has one without nodes that compute it."""
        return None

    def with_inner_nodes(self, node: Node) -> Iterator[Node]:
        """`node`, and those in its bodies at any depth."""
        yield node
        for body in node.bodies:
            for inner in body._nodes:
                yield from body.with_inner_nodes(inner)

    def node(self, name: str) -> Node:
        """The node called `name`."""
        if name not in self._node_names:
            raise NotFoundError(f"the graph has no node {name!r}{did_you_mean(name, self._node_names)}")
        return self._node_names[name]

    def tensor(self, name: str) -> Any:
        """The tensor called `name`, or output `i` of a node for `"node:i"`. A named ragged tensor comes whole."""
        if name in self.composites:
            return self.composites[name]
        if name in self._tensor_names:
            return self._tensor_names[name]
        prefix, _, suffix = name.rpartition(":")
        is_indexed = name not in self._node_names and suffix.isdecimal() and len(suffix) < 10
        node, index = (self._node_names.get(prefix), int(suffix)) if is_indexed else (self._node_names.get(name), 0)
        if node is None or index >= len(node.flat_outputs):
            known = [*self.composites, *self._tensor_names, *self._node_names]
            raise NotFoundError(f"the graph has no tensor {name!r}{did_you_mean(name, known)}")
        return node.flat_outputs[index]

    # Building.

    def unique_name(self, name: str) -> str:
        unique = name = self.scope + name
        while unique in self._node_names:
            self._name_counts[name] = count = self._name_counts.get(name, 0) + 1
            unique = f"{name}_{count}"
        return unique

    def name_tensor(self, tensor: Tensor, name: str) -> None:
        """Gives a tensor a name of its own, as in ONNX. A second name is an alias."""
        if self._tensor_names.setdefault(name, tensor) is not tensor:
            raise AlreadyExistsError(f"two tensors are named {name!r}")
        if tensor.given_name is None:
            tensor.given_name = name

    @property
    def tensor_names(self) -> Mapping[str, Tensor]:
        """The names given by `name_tensor`."""
        return self._tensor_names

    def adopt(self, tensor: Tensor) -> Tensor:
        """`tensor` as this graph sees it: itself, or the placeholder that captures it from an outer graph."""
        if tensor.op.graph is self:
            return tensor
        if self.parent is None:
            raise InvalidArgumentError(f"{tensor!r} belongs to another graph")
        outer = self.parent.adopt(tensor)
        if outer not in self.outer_tensors:
            self.outer_tensors[outer] = self.add_input(outer.spec, outer.name)
            self.captured.append(self.outer_tensors[outer])
        return self.outer_tensors[outer]

    def add_input(self, spec: TensorSpec, name: str | None = None, location: str | None = _CALLER) -> Tensor:
        """A placeholder with exactly this spec, whose dtype may be unknown."""
        if "einops" in sys.modules:  # It asks nothing of a tensor before it looks for a backend.
            import opreg.graph.einops_backend  # noqa: F401
        attrs = {"dtype": spec.dtype, "shape": spec.shape}
        node = self._new_node(core_ops.PLACEHOLDER_OP, (), attrs, name, location, control_inputs=())
        node.set_outputs([spec.with_shape(spec.shape)])
        return self._append(node).flat_outputs[0]

    def add_constant(self, array: Array, name: str | None = None, location: str | None = _CALLER) -> Tensor:
        """A Const that shares `array`, which must never change."""
        attrs = {"value": array, "dtype": array.dtype}
        node = self._new_node(core_ops.CONST_OP, (), attrs, name, location, control_inputs=())
        node.set_outputs([TensorSpec.of_array(array)])
        return self._append(node).flat_outputs[0]

    def add_node(
        self,
        op_def: OpDef,
        inputs: Sequence[Any],
        attrs: Mapping[str, Any],
        name: str | None = None,
        *,
        location: str | None = _CALLER,
        control_inputs: Sequence[Node] | None = None,
        captures: Sequence[Tensor] | None = None,
        lenient_outputs: int | None = None,
    ) -> Node:
        """Checks and adds a node. `inputs` are this graph's tensors, one entry per declared input.

        With `lenient_outputs`, a node that fails is added with its `error`, and with that many outputs if it does
        not even fit the declaration. `captures` replaces the outer tensors that the bodies were built on.
        """
        node = self._new_node(op_def, inputs, dict(attrs), name, location, control_inputs)
        specs = [x.spec if type(x) is Tensor else x and map_args(_spec_of, x) for x in inputs]
        try:
            if TRACING.get() is None:
                self._infer(node, specs, captures)
            else:  # Dims are keys of caches in there, which must not specialise the trace.
                with_settings(((TRACING, None),), self._infer)(node, specs, captures)
        except OpError as error:
            node.locate(error)
            if lenient_outputs is None:
                raise
            node.error = error.with_traceback(None)
            try:
                node.set_outputs(unknown_outputs(bind(op_def, specs, attrs)))
            except OpError:
                return self.add_failed_node(op_def.name, node.flat_inputs, lenient_outputs, error, name, node.location)
        except Exception as error:
            error.add_note(f"in the shape function of {op_def.name}, for the node {node.name!r}")
            raise
        return self._append(node)

    def _infer(self, node: Node, specs: Sequence[Any], captures: Sequence[Tensor] | None) -> None:
        op_def = node.op_def
        if len(node.flat_inputs) > MAX_LIST_LENGTH:
            _check_list_lengths(op_def, specs)
        key = cache_key(op_def, specs, node.attrs) if op_def.pure and not node.bodies else None
        if (inferred := self._inferred.get(key)) is None:
            binding, names = bind(op_def, specs, node.attrs), len(self.symbols.named)
            node.attrs = binding.attrs
            c = InferenceContext(op_def, specs, binding.attrs, self.symbols, node.name)
            if node.bodies:
                c.captured = self._capture(node, captures)
                c.has_effects |= any(inner.has_effects for body in node.bodies for inner in body._nodes)
            inferred = Inferred.of(c, binding.attrs, infer(c, binding))
            if key is not None and names == len(self.symbols.named) and is_repeatable(c, inferred):
                self._inferred.put(key, inferred)
        node.attrs, node.warnings, node.has_effects = inferred.attrs, inferred.warnings, inferred.has_effects
        node.values_read, node.data_errors = inferred.values_read, inferred.data_errors
        if inferred.requirements:
            node.requirements = tuple([r._replace(node=node.name) for r in inferred.requirements])
        node.set_outputs(inferred.copy_outputs())

    def add_failed_node(
        self,
        op: str,
        inputs: Sequence[Tensor],
        num_outputs: int,
        error: OpError,
        name: str | None = None,
        location: str | None = None,
    ) -> Node:
        """Stands in for a node in a file that cannot be matched to its op at all."""
        op = f"Invalid{op}" if op in core_ops.FEEDABLE else op  # Or it would be taken for an input.
        op_def, attrs = OpDef.opaque(op), {"N": len(inputs), "num_outputs": num_outputs}
        node = self._new_node(op_def, [list(inputs)], attrs, name, location, None)
        node.locate(error)
        node.error = error
        node.set_outputs(unknown_outputs(bind(op_def, node.inputs, attrs)))
        return self._append(node)

    def _new_node(
        self,
        op_def: OpDef,
        inputs: Sequence[Any],
        attrs: dict[str, Any],
        name: str | None,
        location: str | None,
        control_inputs: Sequence[Node] | None,
    ) -> Node:
        location = user_location() if location is _CALLER else location
        control_inputs = self.control_inputs if control_inputs is None else control_inputs
        return Node(self, op_def, inputs, attrs, self.unique_name(name or op_def.name), location, control_inputs)

    def _capture(self, node: Node, captures: Sequence[Tensor] | None) -> dict[Graph, list[TensorSpec]]:
        bodies = node.bodies
        if captures is None:
            for body in bodies:
                body.outputs = [body.adopt(tensor) for tensor in body.outputs]
            captures = [self.adopt(outer) for body in bodies for outer in body.outer_tensors]
        if len(captures) != sum(len(body.captured) for body in bodies):
            raise InvalidArgumentError("the captures do not match the tensors that the bodies read")
        node.set_inputs(node.inputs, captures)
        specs = (tensor.spec for tensor in captures)
        return {body: [next(specs) for _ in body.captured] for body in bodies}

    def _append(self, node: Node) -> Node:
        node.index = len(self._nodes)
        self._node_names[node.name] = node  # First, since an interrupt can follow a call but not a store.
        self._nodes.append(node)
        return node

    def _set_nodes(self, nodes: list[Node]) -> None:
        for index, node in enumerate(nodes):
            node.index = index
        self._nodes, self._consumers, self._dim_sources = nodes, {}, {}
        self._consumers_cover = self._dim_sources_cover = 0

    def declare_input(
        self, shape: Shape, dtype: DType | None, name: str | None, location: str | None = _CALLER
    ) -> Tensor:
        """A placeholder for a shape as a user or a file wrote it."""
        shape = self.symbols.declare_input(shape, self.unique_name(name or core_ops.PLACEHOLDER))
        return self.add_input(TensorSpec(shape, dtype), name, location)

    # The rest is done in other modules, most of them in higher layers.

    def infer_as_body(self, c: InferenceContext, inputs: Sequence[TensorSpec], runs: Truth) -> list[TensorSpec]:
        from opreg.graph.body_inference import infer_body

        return infer_body(self, c, inputs, runs)

    def run(self, fetches: Any, feeds: Mapping[Any, Any] | None = None, *, rewrite: bool = True) -> Any:
        """Computes `fetches`: tensors, names, ragged tensors or nests of them. `feeds` maps placeholders to data."""
        from opreg.runtime.session import run_graph

        return run_graph(self, fetches, feeds or {}, rewrite)

    def call(self, inputs: Mapping[str, TensorLike], weights: Mapping[str, TensorLike] | None = None) -> list[Any]:
        """The outputs for these inputs, with `weights` in place of those of the same names.

        On arrays it runs now. Inside a graph or a traced function, it adds this graph's nodes to that one.
        """
        from opreg.runtime.session import call_graph

        return call_graph(self, inputs, {} if weights is None else weights)

    def with_weights(self, weights: Mapping[str, TensorLike]) -> Graph:
        """A new graph, with copies of `weights` in place of those of the same names."""
        from opreg.graph.variations import with_weights

        return with_weights(self, weights)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an `.opg`, `.opz` or `.onnx` file, atomically."""
        from opreg.formats import save

        save(self, path)

    def __str__(self) -> str:
        from opreg.formats import format_graph

        return format_graph(self)

    def __repr__(self) -> str:
        return f"<Graph of {len(self._nodes)} nodes>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from opreg.analysis.drawing import notebook_bundle

        return notebook_bundle(self)

    def __reduce__(self) -> tuple[Any, ...]:
        from opreg.graph.pickling import reduce_graph

        return reduce_graph(self)


def symbolic_axes(shape: Shape) -> Iterator[tuple[str, int, int]]:
    """For each symbolic dim, a key for all but its constant term, its axis, and that term: `n + 1` gives `n` too."""
    for axis, dim in enumerate(shape.dims or ()):
        if isinstance(dim, Dim):
            variable, constant = split_constant(dim)
            yield key_of(variable), axis, constant


def _check_list_lengths(op_def: OpDef, args: Sequence[object]) -> None:
    for arg, value in zip(op_def.inputs, args, strict=False):
        if isinstance(value, list) and len(value) > MAX_LIST_LENGTH:
            raise InvalidArgumentError(f"{arg.name} has {len(value)} tensors, above the limit of {MAX_LIST_LENGTH}")


def _spec_of(tensor: Tensor) -> TensorSpec:
    return tensor.spec
