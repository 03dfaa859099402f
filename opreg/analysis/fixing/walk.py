"""One pass over a model: infers each node with symbolic sizes, and changes its operands until it pins none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from opreg.analysis.fixing import roles
from opreg.analysis.fixing.changes import Change, NewSizes, Widened
from opreg.analysis.fixing.constants import stretched_constants
from opreg.analysis.fixing.doubts import Doubts
from opreg.analysis.fixing.goal import Goal
from opreg.analysis.fixing.holes import Holes
from opreg.analysis.fixing.report import Edit, FixError, stuck_at
from opreg.analysis.fixing.reshapes import Reshapes
from opreg.analysis.fixing.sites import RULES, is_global_pool
from opreg.graph.copying import given_attrs
from opreg.graph.graph import Graph
from opreg.graph.node import Node, Tensor
from opreg.graph.weights import STORED_OPS
from opreg.registry.inference import describe_inputs
from opreg.schema.flat_calls import group_inputs
from opreg.shapes import Condition, TensorSpec
from opreg.shapes.dim import is_same

if TYPE_CHECKING:
    from opreg.formats.onnx.editing import ModelEditor

T = TypeVar("T")


class Question(NamedTuple):
    nodes: list[int]  # The indices of those that asked.
    answers: int


class Planned(NamedTuple):
    node: Node
    position: int
    operand: TensorSpec  # Before the change.
    change: Change


class Walk:
    """`reference` is the original at the sizes where it works. `choices` overrides first guesses, by question."""

    def __init__(self, reference: Graph, goal: Goal, choices: Mapping[str, int]) -> None:
        self.holes = Holes(goal)
        self.reshapes = Reshapes(self.holes)
        self.from_data = roles.computed_from(reference, goal.shapes)
        self.questions: dict[str, Question] = {}  # Those with several answers, in the order asked.
        self.doubts = Doubts(self.holes)
        self._reference, self._choices = reference, choices
        self._arithmetic = roles.shape_arithmetic(reference)
        self._scratch = Graph()
        self._planned: list[Planned] = []
        self._global_pools: list[Node] = []
        self._specs = {
            (tensor := reference.tensor(name)): TensorSpec.of(shape, tensor.dtype)
            for name, shape in goal.shapes.items()
        }

    def run(self) -> None:
        for node in self._reference.nodes:
            if node.type not in STORED_OPS and (node.flat_inputs or node.bodies):
                self._visit(node)
        for node, size, guess in self.holes.fill_defaults():
            if isinstance(guess, int):
                self.doubts.kept(node, size)
            else:
                self.doubts.add(node, f"{size} was taken for {guess}, though no later node needs that")

    def write(self, editor: ModelEditor) -> list[Edit]:
        edits = []
        for node, position, operand, change in self._planned:
            if written := change.write(editor, self.holes, editor.operand(node, position), operand):
                name, before, after = written
                if name is None:
                    raise stuck_at(node, f"it needs its {before} as {after}, but the content follows no known rule")
                editor.set_operand(node, position, name)
                argument = node.op_def.inputs[min(position, len(node.op_def.inputs) - 1)]
                edits.append(Edit(node.name, node.type, argument.name, before, after))
        for node in self._global_pools:
            editor.set_op(node, node.type.replace("onnx::", "Global"))
            edits.append(Edit(node.name, node.type, "window", str(node.attrs["kernel_shape"]), "the whole input"))
        return edits

    def spec_of(self, tensor: Tensor) -> TensorSpec:
        return self.holes.resolve_spec(self._specs.get(tensor, tensor.spec))

    def choose(self, node: Node, question: str, answers: Sequence[T]) -> T:
        """Layers that ask the same question get the same answer."""
        if len(answers) > 1:
            self.questions.setdefault(question, Question([], len(answers))).nodes.append(node.index)
        return answers[self._choices.get(question, 0) % len(answers)]

    def _visit(self, node: Node) -> None:
        operands = [None if tensor is None else self.spec_of(tensor) for tensor in roles.operands_of(node)]
        if (data := operands[0] if operands else None) is not None and is_global_pool(self, node, data):
            self._global_pools.append(node)
            shape = data.shape[:2] + [1] * (len(data.shape) - 2)
            self._specs[node.flat_outputs[0]] = TensorSpec.of(shape, data.dtype)
            return
        if self._arithmetic.isdisjoint(node.flat_outputs):
            for position, stretched in stretched_constants(self, node, operands):
                self._change(node, operands, position, stretched)
            if node.type in RULES:
                for position, change in list(RULES[node.type](self, node, operands)):
                    self._change(node, operands, position, change)
            self.doubts.look_at(node, operands)
        inferred, pin = self._settle(node, operands)
        if pin is not None:
            refusal, units = self._refusal(inferred, node, pin), list(self._widenings(node, operands))
            for position, widened in units:
                self._change(node, operands, position, widened)
            inferred, pin = self._settle(node, operands)
            if pin is not None:
                raise refusal
            for dim in (dim for _, widened in units for dim in widened.dims):
                self.holes.keep_numbers(dim)
            inferred, _ = self._settle(node, operands)
        self._specs.update(zip(node.flat_outputs, (tensor.spec for tensor in inferred.flat_outputs), strict=False))

    def _change(self, node: Node, operands: list[TensorSpec | None], position: int, change: Change) -> None:
        is_unchanged = isinstance(change, NewSizes) and all(map(is_same, change.old, change.new))
        if (operand := operands[position]) is not None and not is_unchanged:
            self._planned.append(Planned(node, position, operand, change))
            operands[position] = change.spec(operand)

    def _settle(self, node: Node, operands: Sequence[TensorSpec | None]) -> tuple[Node, Condition | None]:
        """Infers the node until it has filled the holes that it can. Also gives what it still pins."""
        while True:
            inferred = self._infer(node, operands)
            needs = [requirement.condition for requirement in inferred.requirements if not requirement.is_assumption]
            binding = list(filter(self.holes.is_binding, needs))
            if not any(map(self.holes.solve, binding)):
                return inferred, binding[0] if binding else None

    def _infer(self, node: Node, operands: Sequence[TensorSpec | None]) -> Node:
        def stand_in(spec: TensorSpec) -> Tensor:
            return self._scratch.add_input(self.holes.resolve_spec(spec), location=None)

        tensors = [None if spec is None else stand_in(spec) for spec in operands]
        inferred = self._scratch.add_node(
            node.op_def,
            group_inputs(node.op_def, tensors),
            given_attrs(node),
            location=None,
            captures=[stand_in(self.spec_of(tensor)) for tensor in node.captures],
            lenient_outputs=len(node.flat_outputs),
        )
        if inferred.error is not None:
            raise stuck_at(node, inferred.error.message)
        return inferred

    def _widenings(self, node: Node, operands: Sequence[TensorSpec | None]) -> Iterator[tuple[int, Widened]]:
        for position, (tensor, spec) in enumerate(zip(roles.operands_of(node), operands, strict=True)):
            if (
                spec is not None
                and spec.shape.rank
                and tensor not in self.from_data
                and roles.may_be_sized(node, position)
            ):
                yield position, Widened([self.holes.new(node, 1) if is_same(dim, 1) else 1 for dim in spec.shape])

    def _refusal(self, inferred: Node, node: Node, pin: Condition) -> FixError:
        constants = [
            f"{tensor.name!r} of shape {tensor.shape}"
            for tensor in node.flat_inputs
            if tensor not in self.from_data and tensor not in self._arithmetic and tensor.ndim
        ]
        cause = f"the values of its constant {constants[0]} exist for that size alone" if constants else ""
        if node.bodies:
            cause = "the size is baked into one of its bodies, which are left as they are"
        error = stuck_at(node, f"it needs {pin}: {cause or 'no constant that it reads stands for that size'}")
        error.inputs = describe_inputs(node.op_def, inferred.inputs)
        return error
