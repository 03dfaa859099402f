"""Learns which input sizes a node's result or failure rests on, by hiding some and inferring the node again.

So no shape function has to record anything, and a user's own ops are covered too.
"""

from __future__ import annotations

import traceback
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from typing import Any, Literal

import attrs
import numpy as np

from opreg.analysis.solving import is_impossible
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
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec

Kind = Literal["axis", "element", "rank"]
_UNMET = "a requirement cannot be met"
_MOST_PARTS, _MOST_COPIES = 200, 12  # Each costs an inference.


@attrs.frozen(order=True)
class Part:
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
    return [int(item) if type(item) is float and item.is_integer() and abs(item) < 2**53 else item for item in items]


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
    """The parts of its node's inputs that this part of `tensor` is made from; none, if the node makes it up."""
    node, dim = tensor.op, part.of(tensor.spec)
    if node.error is not None or not isinstance(dim, int | Dim):
        return []

    def shown(changes: Mapping[Slot, Dim]) -> list[Slot]:
        """The slots whose stand-ins show in the result."""
        try:
            result = part.of(_infer(node, changes)[0][tensor.index]) if changes else None
        except Exception:  # A shape function that cannot take these symbols tells nothing.
            return []
        return [slot for slot, new in changes.items() if isinstance(result, Dim) and new.symbols <= result.symbols]

    axes, values = _slots(node, "axis"), _slots(node, "element")
    known = axes | values
    same = [slot for slot, other in known.items() if is_same(other, dim)][:_MOST_COPIES]
    # One at a time; then together, since of two sizes that an op merges, either one gives the result.
    trials = [[slot] for slot in same]
    if len(same) > 1:
        trials.append(same)
    for slots in trials:
        if found := shown(dict.fromkeys(slots, _stand_in(0, 1))):
            return found
    # Ones, zeros and negative numbers steer many ops, and a value needs its shape; so those stay as they are.
    valued = sorted({operand for operand, _ in values})
    trials = [[slot for slot, size in axes.items() if not _is_below(size, 2) and slot[0] not in valued]]
    trials += [[s for s, d in values.items() if s[0] == operand and not _is_below(d, 1)] for operand in valued[:8]]
    found = [slot for slots in trials for slot in shown({slot: _stand_in(n, 2) for n, slot in enumerate(slots)})]
    if set(found).isdisjoint(trials[0]):  # Hiding all at once may have made the op fail, or vague.
        found = [slot for slot in trials[0][:_MOST_COPIES] if shown({slot: _stand_in(0, 1)})] + found
    # A symbol that cancels, as the batch does in the -1 of a reshape, is no source.
    found = [slot for slot in found if symbols_of(known[slot]) <= symbols_of(dim)]
    related = [slot for slot, other in known.items() if symbols_of(other) & symbols_of(dim)]
    return found or [slot for slot in same if slot in related] or related


def _is_below(dim: DimLike, number: int) -> bool:
    return isinstance(dim, int) and dim < number


def conflict(node: Node, facts: Sequence[Truth]) -> list[Slot]:
    """Input sizes that make `node` fail together, given `facts`, with none to spare. Or else ranks that do."""
    known = dict(reversed((_slots(node, "axis") | _slots(node, "element")).items()))  # A message names the first.
    changes: dict[Slot, DimLike | None] = {}

    def hide(*slots: Slot) -> bool:
        """Gives the slots one stand-in, and keeps it if the node still fails in the same way."""
        dim = known.get(slots[0])
        stand_in = None if dim is None else _stand_in(len(changes), -INF if _is_below(dim, 1) else 1)
        trial = dict.fromkeys(slots, stand_in)
        found = _failure(node, changes | trial, facts) if changes.keys().isdisjoint(slots) else None
        if is_spare := found is not None and (found == failure or _UNMET in (found, failure)):
            changes.update(trial)
        return is_spare

    is_unmatched = node.op_def.is_opaque and node.error is not None
    is_large = len(known) + len(node.flat_inputs) > _MOST_PARTS
    if is_unmatched or is_large or (failure := _failure(node, {}, facts)) is None:
        return []
    needed = [operand for operand in reversed(range(len(node.flat_inputs))) if not hide((operand, RANK))]
    valued = {operand for operand, part in known if part.kind == "element"}
    groups: defaultdict[DimLike, list[Slot]] = defaultdict(list)
    for slot, dim in known.items():
        if slot[0] in needed and (slot[1].kind == "element" or slot[0] not in valued):
            groups[dim].append(slot)
    # A size on both sides, such as the batch of a reshape, is innocent if any other would do as well.
    for slots in groups.values():
        if len({operand for operand, _ in slots}) > 1 and not hide(*slots):
            for first, second in combinations(slots[:_MOST_COPIES], 2):
                if first[0] != second[0] and first[1].kind != second[1].kind:
                    hide(first, second)
    guilty = [slot for slots in groups.values() for slot in slots if slot not in changes and not hide(slot)]
    # Hiding an axis hides the value with it, so it comes last, and only where the value is innocent.
    shaped = valued.intersection(needed) - {operand for operand, _ in guilty}
    guilty += [slot for slot in known if slot[0] in shaped and slot[1].kind == "axis" and not hide(slot)]
    return sorted(guilty or [(operand, RANK) for operand in needed])


def _failure(node: Node, changes: Mapping[Slot, DimLike | None], facts: Sequence[Truth]) -> Hashable:
    """None if the node passes. Otherwise it tells one check from another: by the lines that raised, if any did."""
    try:
        c = _infer(node, changes)[1]
    except OpError as error:
        return tuple((frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__))
    except Exception:  # A shape function that cannot take these symbols tells nothing.
        return None
    conditions = [*facts, *(r.condition for r in c.requirements if not r.is_assumption)]
    return _UNMET if c.data_errors or is_impossible(conditions) else None
