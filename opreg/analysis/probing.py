"""Learns which input sizes a node's result or failure rests on, by hiding some and inferring the node again.

So no shape function has to record anything, and a user's own ops are covered too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from opreg.errors import OpError
from opreg.graph.copying import given_attrs
from opreg.graph.node import Node, Tensor
from opreg.limits import MAX_RANK
from opreg.registry.binding import bind, flatten_args, map_args
from opreg.registry.inference import infer
from opreg.shapes.atoms import INF, INPUT, make_symbol
from opreg.shapes.conditions import Truth
from opreg.shapes.context import InferenceContext
from opreg.shapes.dim import Dim, DimLike, is_same, of_atom, symbols_of
from opreg.shapes.requirements import Solver
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec

Kind = Literal["axis", "element", "rank"]
_MOST_PARTS = 200  # Each costs an inference.


class Part(NamedTuple):
    """One number about a tensor: the size of an axis, an element of a small value, or the rank."""

    kind: Kind
    position: int = 0

    def of(self, spec: TensorSpec) -> DimLike | None:
        """None if it is not known."""
        if self.kind == "rank":
            return spec.shape.rank
        items = (spec.shape.dims or ()) if self.kind == "axis" else elements(spec)
        return items[self.position] if self.position < len(items) else None


RANK = Part("rank")
Slot = tuple[int, Part]  # A part of one of a node's `flat_inputs`.


def elements(spec: TensorSpec) -> list[Any]:
    """The value of a tensor that could hold a shape, or else nothing."""
    value = spec.invented if spec.value is None else spec.value
    if value is None or value.size > MAX_RANK or spec.dtype is None or spec.dtype.kind not in "iuf":
        return []
    items = value.ravel().tolist()
    return [int(item) if isinstance(item, float) and item.is_integer() else item for item in items]


def _slots(node: Node, kind: Kind) -> dict[Slot, DimLike]:
    found = {}
    for operand, tensor in enumerate(node.flat_inputs):
        for position, item in enumerate((tensor.shape.dims or ()) if kind == "axis" else elements(tensor.spec)):
            if isinstance(item, int | Dim):
                found[operand, Part(kind, position)] = item
    return found


def _stand_in(number: int, low: float) -> Dim:
    return of_atom(make_symbol(f"<{number}>", INPUT, low))


def _changed(spec: TensorSpec, changes: Mapping[Part, DimLike | None]) -> TensorSpec:
    if RANK in changes:
        return TensorSpec.of(Shape.of(None), spec.dtype)
    if any(part.kind == "axis" for part in changes):
        dims: Any = tuple(changes.get(Part("axis", axis), dim) for axis, dim in enumerate(spec.shape))
        return TensorSpec.of(Shape.of(dims), spec.dtype)
    items = elements(spec)
    value = np.empty(len(items), object)
    value[:] = [changes.get(Part("element", position), item) for position, item in enumerate(items)]
    sizes: Any = spec.shape.dims
    return TensorSpec.of(spec.shape, spec.dtype, value.reshape(sizes))


def _infer(node: Node, changes: Mapping[Slot, DimLike | None]) -> tuple[list[TensorSpec], InferenceContext]:
    by_operand: defaultdict[int, dict[Part, DimLike | None]] = defaultdict(dict)
    for (operand, part), dim in changes.items():
        by_operand[operand][part] = dim
    flat = (_changed(t.spec, by_operand[i]) if i in by_operand else t.spec for i, t in enumerate(node.flat_inputs))
    specs = map_args(lambda _: next(flat), node.inputs)
    binding = bind(node.op_def, specs, given_attrs(node))
    c = InferenceContext(node.op_def, specs, binding.attrs, node.graph.symbols.inner(), node.name)
    c.captured = {body: [next(flat) for _ in body.captured] for body in node.graph.bodies(node)}
    return flatten_args(infer(c, binding)), c


def sources(tensor: Tensor, part: Part) -> list[Slot]:
    """The parts of its node's inputs that this part of `tensor` is made from. None, if the node makes it up."""
    node, dim = tensor.op, part.of(tensor.spec)
    if node.error is not None or dim is None or not isinstance(dim, int | Dim):
        return []
    axes, values = _slots(node, "axis"), _slots(node, "element")
    # Ones, zeros and negative numbers steer many ops, and a value needs its shape; so those stay as they are.
    trials = [[s for s, d in axes.items() if not _is_below(d, 2) and not elements(node.flat_inputs[s[0]].spec)]]
    for operand in sorted({operand for operand, _ in values})[:MAX_RANK]:
        trials.append([s for s, d in values.items() if s[0] == operand and not _is_below(d, 1)])
    known, found = axes | values, []
    for slots in filter(None, trials):
        changes = {slot: _stand_in(n, 2 if slot[1].kind == "axis" else 1) for n, slot in enumerate(slots)}
        try:
            result = part.of(_infer(node, changes)[0][tensor.index])
        except Exception:  # A shape function that cannot take these symbols tells nothing.
            continue
        used = result.symbols if isinstance(result, Dim) else frozenset()
        found += [slot for slot, stand_in in changes.items() if stand_in.symbols <= used]
    if copied := [slot for slot in found if is_same(known[slot], dim)]:
        return copied
    # Of two sizes that an op merges or broadcasts, hiding both shows only one.
    same = [slot for slot, other in known.items() if is_same(other, dim) and (found or not _is_below(dim, 1))]
    if same and (isinstance(dim, Dim) or len(found) == 1 or (not found and part.kind == "element")):
        return same
    return found or [slot for slot, other in known.items() if symbols_of(other) & symbols_of(dim)]


def _is_below(dim: DimLike, number: int) -> bool:
    return isinstance(dim, int) and dim < number


def conflict(node: Node, facts: Sequence[Truth]) -> list[Slot]:
    """Input sizes that make `node` fail together, given `facts`, with none to spare. Or else ranks that do."""
    if node.op_def.is_opaque and node.error is not None:
        return []
    known = _slots(node, "element") | _slots(node, "axis")
    changes: dict[Slot, DimLike | None] = {}

    def hide(slots: Iterable[Slot], stand_in: DimLike | None) -> bool:
        """Keeps the slots hidden if the node fails without them."""
        trial = dict.fromkeys(slots, stand_in)
        if is_spare := _fails(node, changes | trial, facts):
            changes.update(trial)
        return is_spare

    if len(known) > _MOST_PARTS or not _fails(node, {}, facts):
        return []
    needed = [operand for operand in range(len(node.flat_inputs)) if not hide([(operand, RANK)], None)]
    known = {slot: dim for slot, dim in known.items() if slot[0] in needed}
    valued = {operand for operand, part in known if part.kind == "element"}
    # A size on both sides, such as the batch of a reshape, is innocent if any other would do as well.
    groups: defaultdict[DimLike, list[Slot]] = defaultdict(list)
    for slot, dim in known.items():
        if slot[1].kind == "element" or slot[0] not in valued:
            groups[dim].append(slot)
    guilty = []
    for number, (dim, slots) in enumerate(groups.items()):
        low = -INF if _is_below(dim, 1) else 1
        if not hide(slots, _stand_in(number, low)):
            for slot in slots:
                if len(slots) == 1 or not hide([slot], _stand_in(len(groups) + len(changes), low)):
                    guilty.append(slot)
    for operand in sorted(valued - {operand for operand, _ in guilty}):
        for slot in [slot for slot in known if slot[0] == operand and slot[1].kind == "axis"]:
            if not hide([slot], _stand_in(len(groups) + len(changes), 1)):
                guilty.append(slot)
    return sorted(guilty) or [(operand, RANK) for operand in needed]


def _fails(node: Node, changes: Mapping[Slot, DimLike | None], facts: Sequence[Truth]) -> bool:
    try:
        c = _infer(node, changes)[1]
    except Exception as error:
        return isinstance(error, OpError) if node.error is None else type(error) is type(node.error)
    conditions = [*facts, *(r.condition for r in c.requirements if not r.is_assumption)]
    symbols = {s for truth in conditions if not isinstance(truth, bool) for s in truth.symbols if s.role == INPUT}
    solver = Solver()
    solver.assume_nonzero(sorted(symbols, key=lambda symbol: symbol.key))
    return bool(c.data_errors) or any(solver.add(truth) is not None for truth in conditions)
