"""`Change`, and those that the declarations alone show: in names, dtypes and ranks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal

import attrs

from opreg.graph import Graph, Tensor, core_ops
from opreg.graph.composite import leaves_of
from opreg.graph.interface import Value, named_inputs, named_outputs, spec_text
from opreg.printable import listed, shortened
from opreg.shapes import Shape, TensorSpec
from opreg.shapes.dim import wildcard

Effect = Literal["breaking", "unknown", "changed"]
_MOST_SHOWN_INPUTS = 5


@attrs.frozen
class Change:
    """`subject` names the input, output or node. The old model takes the `example`, at which a break shows."""

    effect: Effect
    kind: Literal["input", "output", "node"]
    subject: str
    message: str
    example: Mapping[str, list[int]] | None = None

    def __str__(self) -> str:
        shapes = [f"{shortened(name, 60)}=[{','.join(map(str, dims))}]" for name, dims in (self.example or {}).items()]
        where = [f"it shows at {listed(shapes, _MOST_SHOWN_INPUTS)}"] if shapes else []
        return "\n  ".join([f"{self.effect}: {self.message}", *where])


def _fixed_sizes(spec: TensorSpec) -> Shape:
    return spec.shape.map(lambda dim: dim if isinstance(dim, int) else wildcard())


def best_known(tensor: Tensor) -> TensorSpec:
    """What was inferred or, where that lacks the rank or the dtype, what the file fixes."""
    declared = tensor.graph.annotations.get(tensor.name, tensor.spec)
    shape = _fixed_sizes(declared) if tensor.ndim is None else tensor.shape
    return TensorSpec.of(shape, declared.dtype if tensor.dtype is None else tensor.dtype)


def are_alike(old: Value, new: Value) -> bool:
    """Whether they agree in all but sizes, as far as is known."""
    olds, news = leaves_of(old), leaves_of(new)
    if type(old) is not type(new) or len(olds) != len(news):
        return False
    for a, b in zip(map(best_known, olds), map(best_known, news), strict=True):
        if a.dtype is not None and b.dtype is not None and a.dtype != b.dtype:
            return False
        if None not in (a.shape.rank, b.shape.rank) and a.shape.rank != b.shape.rank:
            return False
    return True


def described(value: Value) -> str:
    return str(best_known(value)) if isinstance(value, Tensor) else spec_text(value)


def _has_default(value: Value) -> bool:
    return isinstance(value, Tensor) and value.op.type == core_ops.PLACEHOLDER_WITH_DEFAULT


def _has_rank(value: Value) -> bool:
    return not isinstance(value, Tensor) or value.ndim is not None


def input_changes(old: Graph, new: Graph) -> Iterator[Change]:
    before, after = named_inputs(old), named_inputs(new)
    yield from _lost_or_changed("input", before, after)
    for name, value in after.items():
        if name not in before:
            effect: Effect = "changed" if _has_default(value) else "breaking"
            how = "has a default" if _has_default(value) else "must be fed"
            yield Change(effect, "input", name, f"the input {name!r}, {described(value)}, is new and {how}")
        elif _has_default(before[name]) and not _has_default(value):
            yield Change("breaking", "input", name, f"the input {name!r} lost its default")
        elif _has_rank(value) and not _has_rank(before[name]):
            yield Change("breaking", "input", name, f"the input {name!r} took any rank, and now takes only one")


def output_changes(old: Graph, new: Graph) -> Iterator[Change]:
    before, after = named_outputs(old), named_outputs(new)
    yield from _lost_or_changed("output", before, after)
    for name, value in after.items():
        if name not in before:
            yield Change("changed", "output", name, f"the output {name!r}, {described(value)}, is new")
        elif (
            isinstance(value, Tensor)
            and _is_misdeclared(value)
            and not any(map(_is_misdeclared, leaves_of(before[name])))
        ):
            message = f"the output {name!r} is now declared {new.annotations[value.name]}, but is {value.spec}"
            yield Change("breaking", "output", name, message)


def _is_misdeclared(output: Tensor) -> bool:
    """Callers size their buffers by the numbers in a declaration."""
    return not _fixed_sizes(output.graph.annotations.get(output.name, output.spec)).is_compatible_with(output.shape)


def _lost_or_changed(
    kind: Literal["input", "output"], before: Mapping[str, Value], after: Mapping[str, Value]
) -> Iterator[Change]:
    for name, value in before.items():
        if name not in after:
            yield Change("breaking", kind, name, f"the {kind} {name!r}, {described(value)}, is gone")
        elif described(value) != described(after[name]):
            message = f"the {kind} {name!r} was {described(value)}, and is {described(after[name])}"
            yield Change("changed" if are_alike(value, after[name]) else "breaking", kind, name, message)
    if before.keys() <= after.keys() and list(after)[: len(before)] != list(before):
        message = (
            f"the {kind}s are in another order, which matters to callers that go by position: {listed(list(after), 8)}"
        )
        yield Change("changed", kind, "", message)
