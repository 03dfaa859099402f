"""Chains of nodes that say where a size comes from, or where it was lost."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from opreg.analysis.bodies import Bodies
from opreg.analysis.probing import RANK, Kind, Part, Slot, conflict, elements, sources
from opreg.graph import core_ops
from opreg.graph.node import Node, Tensor
from opreg.graph.weights import STORED_OPS
from opreg.printable import counted, printable, shortened, table
from opreg.registry.binding import flatten_args
from opreg.registry.rules import SHAPE_RULES, find_rule
from opreg.shapes.atoms import DATA, INF
from opreg.shapes.conditions import Truth
from opreg.shapes.dim import Dim, DimLike, is_same

_MOST_CHAINS = 6  # Per error.
_FIRST_SHOWN, _LAST_SHOWN = 4, 2
_KINDS: tuple[Kind, Kind] = ("element", "axis")
_Place = tuple[Tensor, Part]


class Step(NamedTuple):
    """One tensor on the way. `what` says where in it the size stands; a step that changes nothing `is_idle`.

    It `is_value` where the size is an element of the tensor. For a node in a body, `within` names the nodes around it.
    """

    node: str
    op: str
    what: str
    note: str = ""
    is_idle: bool = False
    is_value: bool = False
    within: tuple[str, ...] = ()

    @property
    def outermost(self) -> str:
        return self.within[0] if self.within else self.node


class Chain(NamedTuple):
    """`steps` lead from the tensor back to the origin of `subject`, such as `A.shape[2] = seq`."""

    subject: str
    steps: tuple[Step, ...]

    def lines(self) -> list[str]:
        """Without idle steps, and without the middle of a long chain."""
        steps, last = self.steps, len(self.steps) - 1
        if not last:
            note = f"; {steps[0].note}" if steps[0].note else ""
            return [printable(f"{self.subject}, from {_kind(steps[0])} {steps[0].node!r:.200}{note}")]
        shown = [i for i, step in enumerate(steps) if i in (0, last) or not step.is_idle]
        if len(shown) > _FIRST_SHOWN + _LAST_SHOWN + 1:
            shown = shown[:_FIRST_SHOWN] + shown[-_LAST_SHOWN:]
        rows = [(_kind(steps[i]), steps[i].what, shortened(steps[i].node, 200)) for i in shown]
        lines = [printable(f"{self.subject}, from")]
        for row, i, following in zip(table(rows), shown, [*shown[1:], last + 1], strict=True):
            lines.append(row)
            if steps[i].note:
                lines.append(printable(f"    {steps[i].note}"))
            if not all(step.is_idle for step in steps[i + 1 : following]):
                lines.append(f"  ... {counted(following - i - 1, 'more node')}")
        return lines


def _kind(step: Step) -> str:
    if step.op in STORED_OPS:
        return "constant"
    return "input" if step.op in core_ops.FEEDABLE else step.op.removeprefix("onnx::")


def operand_names(node: Node) -> list[str]:
    """What the declaration calls each of the node's `flat_inputs`."""
    names = []
    for arg, value in zip(node.op_def.inputs, node.inputs, strict=True):
        if isinstance(value, list):
            names += [f"{arg.name}[{position}]" for position, item in enumerate(value) if item is not None]
        elif value is not None:
            names.append(arg.name)
    return names + [tensor.name for tensor in node.captures]


def _subject(name: str, tensor: Tensor, part: Part) -> str:
    found = part.of(tensor.spec)
    if part.kind == "rank":
        return f"the rank of {name} is {'unknown' if found is None else found}"
    index = "" if tensor.shape.rank == 0 else f"[{part.position}]"
    value = "" if found is None or str(found) == "?" else f" = {found}"
    return f"{name}.shape{index}{value}" if part.kind == "axis" else f"{name}{index}{value}"


def _what(tensor: Tensor, part: Part) -> str:
    if part.kind == "axis":
        return f"axis {part.position} of {tensor.shape}"
    if part.kind == "rank" or not (items := elements(tensor.spec)):
        return str(tensor.spec)
    listed = shortened(",".join(map(str, items)), 100)
    return f"the value {listed}" if len(items) == 1 else f"element {part.position} of the value [{listed}]"


def _is_vague(dim: DimLike | None) -> bool:
    """Whether more than the shapes of the graph's inputs would be needed to know it."""
    return dim is None or (isinstance(dim, Dim) and any(symbol.role == DATA for symbol in dim.symbols))


def _next_slots(tensor: Tensor, part: Part) -> list[Slot]:
    node, dim = tensor.op, part.of(tensor.spec)
    if node.type in (*core_ops.FEEDABLE, *STORED_OPS) or _why_unchecked(node):
        return []
    if part.kind == "rank":
        return [(operand, RANK) for operand, x in enumerate(node.flat_inputs) if x.shape.rank == dim]
    if part.kind == "element" and tensor.spec.value is None:
        unknown = (i for i, x in enumerate(node.flat_inputs) if x.spec.value is None)
        return [(i, Part("element")) for i in unknown if node.flat_inputs[i].shape.num_elements() in range(1, 65)][:1]
    slots = sources(tensor, part)
    # Only what is vague itself can be where the size was lost.
    if _is_vague(dim) and not any(_is_vague(p.of(node.flat_inputs[i].spec)) for i, p in slots):
        return [(i, RANK) for i, x in enumerate(node.flat_inputs) if x.shape.rank is None]
    return slots


def _why_unchecked(node: Node) -> str:
    if node.error is not None:
        return "this node fails"
    if find_rule(SHAPE_RULES, node.op_def) is None:
        return "the op is unknown" if node.op_def.is_opaque else "the op has no shape function"
    return ""


def _ending(tensor: Tensor, part: Part) -> str:
    """What there is to say of a size that no input of its node gave it."""
    node, dim = tensor.op, part.of(tensor.spec)
    if why := _why_unchecked(node):
        return f"lost here: {why}"
    if node.type in core_ops.FEEDABLE:
        if part.kind == "element":
            return "its value is known only when it is fed"
        return "it is not declared" if dim is None else "it has no name" if str(dim) == "?" else ""
    if not _is_vague(dim):
        return ""
    if isinstance(dim, Dim) and dim.is_named:
        limits = {s.name: s.high if s.limit is None else s.limit for s in dim.symbols if s.role == DATA}
        bounds = sorted(f"{name} <= {limit}" for name, limit in limits.items() if limit is not INF)
        return f"it depends on the data, with {', '.join(bounds)}" if bounds else "it depends on the data"
    unknown = [operand_names(node)[i] for i, x in enumerate(node.flat_inputs) if _is_unread(node, x)]
    return f"lost here: the value of {' and '.join(unknown)} is not known" if unknown else "lost here"


def _is_unread(node: Node, tensor: Tensor) -> bool:
    asked = flatten_args([node.inputs[position] for position in node.values_read])
    return tensor.spec.value is None and any(tensor is other for other in asked)


def _step(tensor: Tensor, part: Part) -> tuple[Step, _Place | None]:
    """Where a size is computed from several, the next place is the most telling, and the note names them all."""
    node, dim, slots = tensor.op, part.of(tensor.spec), _next_slots(tensor, part)
    if not slots:
        return Step(node.name, node.type, _what(tensor, part), _ending(tensor, part)), None
    found: dict[Slot, Any] = {slot: slot[1].of(node.flat_inputs[slot[0]].spec) for slot in slots}
    operand, source_part = max(slots, key=lambda slot: _weight(found[slot]))
    source, what, note = node.flat_inputs[operand], _what(tensor, part), ""
    is_copy = is_same(found[operand, source_part], dim)  # type: ignore[arg-type]
    if not is_copy and source_part.kind != "rank":
        names = operand_names(node)
        listed = [_subject(names[i], node.flat_inputs[i], p) for i, p in slots[:_MOST_CHAINS]]
        note = f"made from {', '.join(listed)}{', ...' if len(slots) > _MOST_CHAINS else ''}"
    # Moving a size between the small tensors that build a shape is as idle as keeping the shape.
    is_plumbing = part.kind == source_part.kind == "element" and len(elements(tensor.spec)) <= 1
    is_kept = part == source_part and what == _what(source, part)
    return Step(node.name, node.type, what, note, is_copy and (is_plumbing or is_kept)), (source, source_part)


def _weight(dim: DimLike | None) -> tuple[bool, int, int]:
    return (_is_vague(dim), len(dim.symbols), 0) if isinstance(dim, Dim) else (False, 0, dim or 0)


class Tracer:
    """Remembers each step, since chains soon join."""

    def __init__(self, bodies: Bodies | None = None) -> None:
        self.bodies = bodies or Bodies()
        self._steps: dict[tuple[int, Part], tuple[Step, _Place | None]] = {}

    def _chain(self, name: str, tensor: Tensor, part: Part) -> Chain:
        steps: list[Step] = []
        place: _Place | None = tensor, part
        while place is not None:
            if (key := (id(place[0]), place[1])) not in self._steps:
                step, following = self._crossing(*place) or _step(*place)
                within = tuple(node.name for node in self.bodies.path(place[0].op)[:-1])
                self._steps[key] = step._replace(is_value=place[1].kind == "element", within=within), following
            step, place = self._steps[key]
            steps.append(step)
        return Chain(_subject(name, tensor, part), tuple(steps))

    def _crossing(self, tensor: Tensor, part: Part) -> tuple[Step, _Place] | None:
        """The step out of a body through its input, or into one through its node's output."""
        node, dim = tensor.op, part.of(tensor.spec)
        is_input = node.type == core_ops.PLACEHOLDER
        for other in self.bodies.passed_as(tensor) if is_input else self.bodies.returned_as(tensor):
            # A loop slices what it scans and stacks what it collects, which moves the axes.
            moved = [Part("axis", axis) for axis in range(other.ndim or 0)] if part.kind == "axis" else []
            for place in (part, *moved):
                found = place.of(other.spec)
                if found is dim or (found is not None and dim is not None and is_same(found, dim)):
                    return Step(node.name, node.type, _what(tensor, part), is_idle=is_input), (other, place)
        return None

    def axis(self, tensor: Tensor, axis: int) -> Chain:
        return self._chain(tensor.name, tensor, Part("axis", axis))

    def sources_of(self, node: Node, size: int) -> list[Chain]:
        """A chain for each place where the node's inputs hold this number."""
        places = [
            (name, tensor, Part(kind, position))
            for name, tensor in zip(operand_names(node), node.flat_inputs, strict=True)
            for kind, items in zip(_KINDS, (elements(tensor.spec), tensor.shape.dims or ()), strict=True)
            for position, item in enumerate(items)
            if isinstance(item, int) and item == size and (kind == "element" or not elements(tensor.spec))
        ]
        return [self._chain(*place) for place in places[:_MOST_CHAINS]]

    def conflict(self, node: Node, facts: Sequence[Truth]) -> tuple[Chain, ...]:
        """A chain for each size that takes part in the node's failure."""
        names, slots = operand_names(node), conflict(node, facts)[:_MOST_CHAINS]
        return tuple(self._chain(names[operand], node.flat_inputs[operand], part) for operand, part in slots)

    def shape(self, tensor: Tensor) -> list[Chain]:
        """A chain for each dim, or one for a rank that is unknown."""
        parts = [RANK] if tensor.shape.rank is None else [Part("axis", axis) for axis in range(len(tensor.shape))]
        return [self._chain(tensor.name, tensor, part) for part in parts]
