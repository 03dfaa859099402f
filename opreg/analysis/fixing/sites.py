"""One rule for each op that takes sizes as an operand: which of those numbers follow the inputs, or may."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

from opreg.analysis.fixing.changes import Change, Dropped, NewSizes
from opreg.analysis.fixing.report import stuck_at
from opreg.analysis.fixing.reshapes import Factor, Slot, make_slots
from opreg.graph.node import Node
from opreg.shapes import Dim, DimLike, Shape, TensorSpec
from opreg.shapes.dim import is_same, symbols_of

if TYPE_CHECKING:
    from opreg.analysis.fixing.walk import Walk

Operands: TypeAlias = Sequence[TensorSpec | None]
Changes: TypeAlias = Iterator[tuple[int, Change]]  # By the operand's position.


def _integers(operands: Operands, position: int) -> list[DimLike] | None:
    spec = operands[position] if position < len(operands) else None
    if spec is None or spec.value is None or spec.value.ndim > 1:
        return None
    items = spec.value.ravel().tolist()
    items = [int(item) if isinstance(item, float) and item.is_integer() else item for item in items]
    return items if items and all(isinstance(item, int | Dim) for item in items) else None


def _dims(operands: Operands) -> Sequence[DimLike]:
    return (operands[0] and operands[0].shape.dims) or ()


def _loosened(walk: Walk, node: Node, size: DimLike) -> DimLike:
    """A size of 1 stays: it broadcasts, and is widened where it does not."""
    return walk.holes.new(node, size) if isinstance(size, int) and size > 1 else size


def _reshape(walk: Walk, node: Node, operands: Operands) -> Changes:
    target, sizes = _integers(operands, 1), node.flat_outputs[0].shape.as_list() if node.flat_outputs[0].ndim else []
    dims = _dims(operands)
    if target is None or len(sizes) != len(target) or not all(sizes) or not all(map(walk.holes.size_of, dims)):
        return
    copies = not node.attrs.get("allowzero")
    written = [dims[axis] if copies and is_same(size, 0) else size for axis, size in enumerate(target)]
    slots = make_slots(written, [size or 0 for size in sizes])
    layouts = walk.reshapes.layouts(dims, slots)
    if not layouts:  # A hole that the target cuts in two was a number, such as heads*features.
        for dim in walk.reshapes.unplaced(dims, slots):
            walk.holes.keep_numbers(dim)
        dims = list(map(walk.holes.resolve, dims))
        layouts = walk.reshapes.layouts(dims, slots)
    if not layouts:
        cut = " and ".join(map(str, walk.reshapes.unplaced(dims, slots)))
        raise stuck_at(node, f"it reshapes {Shape(dims)} to {sizes}, and nothing says which part of {cut} should grow")

    def filled(old: DimLike, slot: Slot, factors: Sequence[Factor]) -> DimLike:
        new = walk.reshapes.merge(slot, factors)
        is_more_general = symbols_of(new) > symbols_of(slot.written) and walk.holes.is_baked(new)
        return new if is_more_general and not slot.is_inferred else old

    layout = walk.choose(node, f"{dims} {target}", layouts)
    yield 1, NewSizes(target, list(map(filled, target, slots, layout)))


def _flatten(walk: Walk, node: Node, operands: Operands) -> Changes:
    dims, axis = _dims(operands), node.attrs["axis"]
    walk.reshapes.remember(dims[:axis])
    walk.reshapes.remember(dims[axis:])
    yield from ()


def _expand(walk: Walk, node: Node, operands: Operands) -> Changes:
    if (target := _integers(operands, 1)) is not None:
        dims = [*[1] * len(target), *_dims(operands)][-len(target) :]

        def entry(size: DimLike, dim: DimLike) -> DimLike:
            if isinstance(size, int) and size > 1 and walk.holes.size_of(dim) == size:
                return dim if walk.holes.is_baked(dim) else size
            return _loosened(walk, node, size)

        yield 1, NewSizes(target, list(map(entry, target, dims)))


def _loosen_operand(position: int) -> Callable[[Walk, Node, Operands], Changes]:
    def rule(walk: Walk, node: Node, operands: Operands) -> Changes:
        if (sizes := _integers(operands, position)) is not None:
            yield position, NewSizes(sizes, [_loosened(walk, node, size) for size in sizes])

    return rule


def _span(walk: Walk, node: Node, start: int, end: int, most: int | None = None) -> tuple[DimLike, DimLike]:
    """A run of positions, which in a decoder starts at the length of its cache."""
    if (first := walk.holes.length_equal_to(start)) is None:
        walk.doubts.kept(node, start)
    length = walk.holes.new(node, end - start, most=most)
    return (start, start + length) if first is None else (first, first + length)


def _range(walk: Walk, node: Node, operands: Operands) -> Changes:
    match [_integers(operands, position) for position in range(3)]:
        case [[int(start)], [int(limit)], [int(1)]] if limit - start > 1 and start >= 0:
            first, last = _span(walk, node, start, limit)
            yield 0, NewSizes([start], [first])
            yield 1, NewSizes([limit], [last])


def _slice(walk: Walk, node: Node, operands: Operands) -> Changes:
    dims, starts, ends = _dims(operands), _integers(operands, 1), _integers(operands, 2)
    if starts is None or ends is None or not dims:
        return
    axes, steps = _integers(operands, 3) or range(len(starts)), _integers(operands, 4) or [1] * len(starts)
    is_table, new_starts, new_ends = node.flat_inputs[0] not in walk.from_data, list(starts), list(ends)
    for index, (start, end, axis, step) in enumerate(zip(starts, ends, axes, steps, strict=True)):
        if not (isinstance(start, int) and isinstance(end, int) and isinstance(axis, int) and isinstance(step, int)):
            continue
        dim, size = dims[axis], walk.holes.size_of(dims[axis])
        if size is None or step < 1 or not 0 <= start < end:
            continue
        if isinstance(dim, int):
            if is_table and step == 1 and start + 1 < end <= size:
                new_starts[index], new_ends[index] = _span(walk, node, start, end, size - start)
        elif walk.holes.is_baked(dim):
            if end == size:
                new_ends[index] = dim
            elif start + 1 < end < size:
                new_ends[index] = walk.holes.new(node, end, hints=[dim - (size - end)])
            if end >= size and start == size - 1 > 1:
                new_starts[index] = -1
                walk.doubts.add(node, f"{start} was taken for the last position along {dim}")
            elif (length := walk.holes.length_equal_to(start)) is not None:
                new_starts[index] = length
                walk.doubts.add(node, f"the start {start} was taken for {length}")
            elif start > 2:
                walk.doubts.add(node, f"the start {start} stays, though it may have been computed from {dim}")
    yield 1, NewSizes(starts, new_starts)
    yield 2, NewSizes(ends, new_ends)


def _split(walk: Walk, node: Node, operands: Operands) -> Changes:
    """The one part that is longer than 1 takes the rest, as the patches do beside a class token."""
    sizes, dims = _integers(operands, 1), _dims(operands)
    if sizes is None or not dims or not walk.holes.is_baked(dim := dims[node.attrs["axis"]]):
        return
    longer = [index for index, size in enumerate(sizes) if not is_same(size, 1)]
    if len(longer) == 1 and isinstance(sizes[longer[0]], int):
        yield 1, NewSizes(sizes, [size if is_same(size, 1) else dim - (len(sizes) - 1) for size in sizes])


def _resize(walk: Walk, node: Node, operands: Operands) -> Changes:
    sizes, dims = _integers(operands, 3), _dims(operands)
    if sizes is None or not dims:
        return

    def entry(size: DimLike, axis: int) -> DimLike:
        dim, before = dims[axis], walk.holes.size_of(dims[axis])
        if isinstance(size, Dim) or not before:
            return size
        if size == before and (size > 1 or axis < 2):
            return dim if walk.holes.is_baked(dim) else size
        # Unless a later node says otherwise, it is an input's size, or else a multiple of the operand's.
        guesses = [shape[axis] for shape in walk.holes.goal.shapes.values() if len(shape) == len(dims)]
        guesses += [dim * (size // before), dim // max(before // size, 1)]
        fitting = [guess for guess in guesses if walk.holes.is_baked(guess) and walk.holes.size_of(guess) == size]
        return walk.holes.new(node, size, fitting[0] if fitting else None) if size > 1 else size

    axes = [axis % len(dims) for axis in node.attrs.get("axes") or range(len(dims))]
    yield 3, NewSizes(sizes, list(map(entry, sizes, axes)))


def _gather(walk: Walk, node: Node, operands: Operands) -> Changes:
    match _integers(operands, 1), _dims(operands):
        case [int(index)], [_, *_] as dims if walk.holes.is_baked(dim := dims[node.attrs["axis"]]):
            if walk.holes.size_of(dim) == index + 1 > 2:
                walk.doubts.add(node, f"{index} was taken for the last position along {dim}")
                yield 1, NewSizes([index], [-1])


def _divide(walk: Walk, node: Node, operands: Operands) -> Changes:
    """A sum that is divided by the number of its terms is a mean."""
    total = node.flat_inputs[0].op
    match _integers(operands, 1):
        case [int(count)] if total.type == "onnx::ReduceSum":
            terms, sums = (walk.spec_of(t).shape for t in (total.flat_inputs[0], total.flat_outputs[0]))
            if terms.dims is not None and sums.dims is not None and not is_same(sums.num_elements(), 0):
                each = terms.num_elements() // sums.num_elements()
                if count > 1 and walk.holes.is_baked(each) and walk.holes.size_of(each) == count:
                    yield 1, NewSizes([count], [each])


def _triangle(walk: Walk, node: Node, operands: Operands) -> Changes:
    """Beside a cache, the diagonal of a causal mask ends in the last corner."""
    match _integers(operands, 1), _dims(operands):
        case [int(offset)], [*_, rows, columns] if (gap := walk.holes.size_of(columns - rows)) and offset:
            if abs(offset - gap) <= 1 and abs(offset) > 1:
                yield 1, NewSizes([offset], [columns - rows + (offset - gap)])


def is_global_pool(walk: Walk, node: Node, data: TensorSpec) -> bool:
    """Whether one window covers the whole input, as it does in a traced adaptive pool."""
    if node.type not in ("onnx::AveragePool", "onnx::MaxPool") or data.shape.dims is None:
        return False
    dims, is_padded = data.shape.dims[2:], any(node.attrs.get("pads") or ()) or "SAME" in node.attrs["auto_pad"]
    is_whole = list(map(walk.holes.size_of, dims)) == list(node.attrs["kernel_shape"]) and not is_padded
    if not is_whole or not any(map(walk.holes.is_baked, dims)) or any(t.use_count for t in node.flat_outputs[1:]):
        return False
    walk.doubts.add(node, f"the window {node.attrs['kernel_shape']} was taken for the whole input")
    return True


def _recurrent(walk: Walk, node: Node, operands: Operands) -> Changes:
    lengths, dims = _integers(operands, 4), _dims(operands)
    if lengths is not None and dims and all(isinstance(length, int) for length in lengths):
        steps = dims[node.attrs.get("layout") or 0]
        if set(lengths) == {walk.holes.size_of(steps)}:
            yield 4, Dropped()


RULES: dict[str, Callable[[Walk, Node, Operands], Changes]] = {
    "onnx::ConstantOfShape": _loosen_operand(0),
    "onnx::Div": _divide,
    "onnx::Expand": _expand,
    "onnx::Flatten": _flatten,
    "onnx::GRU": _recurrent,
    "onnx::Gather": _gather,
    "onnx::LSTM": _recurrent,
    "onnx::RNN": _recurrent,
    "onnx::Range": _range,
    "onnx::Reshape": _reshape,
    "onnx::Resize": _resize,
    "onnx::Slice": _slice,
    "onnx::Split": _split,
    "onnx::Tile": _loosen_operand(1),
    "onnx::Trilu": _triangle,
}
