"""`Batch`: one op call for all examples at once, as a batching rule sees it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor, TensorOrArray
from opreg.graph.copying import given_attrs
from opreg.ops.array_tools import as_int64, constant_of, sizes_of
from opreg.registry.binding import flatten_args, map_args
from opreg.runtime.dispatch import apply


class Unbatchable(Exception):
    """The rule does not cover this call. It is what returning None says, from any depth."""


@attrs.frozen
class Shared:
    """A rule's output that is the same for every example, and so has no batch axis."""

    tensor: Tensor


Output: TypeAlias = Tensor | Shared
Outputs: TypeAlias = Output | Sequence[Output | Sequence[Output]] | Node | None


class Examples(Protocol):
    """What a `Batch` asks of the batcher."""

    like: Tensor
    may_loop: bool

    def value(self, tensor: Tensor) -> Tensor: ...
    def is_mapped(self, tensor: Tensor) -> bool: ...
    def by_parts(self, node: Node, build: Callable[[Node], object]) -> list[Output]: ...


class Batch:
    """`inputs` has one entry per declared input. Those that are mapped have the examples on a new first axis.

    The others are shared: they are as in one example. `example` is the node that was traced for a single example.
    """

    def __init__(self, example: Node, examples: Examples) -> None:
        self.example, self.examples = example, examples
        self.type = example.type
        self.inputs: list[Any] = map_args(examples.value, example.inputs)
        self.captures = list(map(examples.value, example.captures))
        self._mapped = [examples.value(x) for x in example.flat_inputs if examples.is_mapped(x)]

    def attr(self, name: str) -> Any:
        return self.example.attr(name)

    @property
    def like(self) -> Tensor:
        """A tensor with one entry per example."""
        return self._mapped[0] if self._mapped else self.examples.like

    @functools.cached_property
    def size(self) -> Tensor:
        """The number of examples, as an int64 scalar."""
        return raw.GatherV2(sizes_of(self.like), 0, 0)

    def is_mapped(self, *inputs: Tensor | Sequence[Tensor] | None) -> bool:
        """Whether any of these inputs has the batch axis."""
        return not set(self._mapped).isdisjoint(flatten_args(inputs))

    def mapped(self, x: Tensor) -> Tensor:
        """The input with a batch axis, along which a shared one is repeated."""
        if not self.is_mapped(x):
            self._mapped.append(x := repeated(x, self.like))
        return x

    def shared(self, x: Tensor) -> Tensor:
        """The input as it is. If it is mapped, the rule gives up."""
        if self.is_mapped(x):
            raise Unbatchable
        return x

    def constant(self, x: Tensor) -> Any:
        """The value of an input, as Python data. If it is mapped or only a run will tell it, the rule gives up."""
        if (value := constant_of(self.shared(x))) is None:
            raise Unbatchable
        return value

    def rank(self, x: Tensor) -> int:
        """The rank of an input in one example. If that is not known, the rule gives up."""
        if x.ndim is None:
            raise Unbatchable
        return x.ndim - self.is_mapped(x)

    def aligned(self, x: Tensor, rank: int) -> Tensor:
        """The input in a shape that broadcasts with examples of that `rank`."""
        for _ in range(rank - self.rank(x) if self.is_mapped(x) else 0):
            self._mapped.append(x := raw.ExpandDims(x, 1))
        return x

    def sizes(self, example_sizes: TensorOrArray) -> TensorOrArray:
        """The sizes of a batch of examples with these sizes."""
        return batch_sizes(self.like, example_sizes)

    def call(self, *inputs: object, **attrs: object) -> Any:
        """The same op on other inputs, with its attrs but for those given here."""
        return apply(self.example.op_def, inputs, given_attrs(self.example) | attrs)

    def by_parts(self, build: Callable[[Node], object]) -> list[Output]:
        """Batches the ops that `build` writes, as a decomposition would, for the node of a single example."""
        return self.examples.by_parts(self.example, build)


def sizes_from(x: Tensor, start: int = 0, stop: int | None = None) -> TensorOrArray:
    """`shape(x)[start:stop]`. Where that is known, it is an array and takes no nodes."""
    if x.shape[start:stop].is_fully_defined():
        return np.array(x.shape[start:stop].as_list(), np.int64)
    return sizes_of(x) if (start, stop) == (0, None) else sizes_of(x)[start:stop]


def _joined(first: TensorOrArray, second: TensorOrArray) -> TensorOrArray:
    parts = [constant_of(first), constant_of(second)]
    return raw.ConcatV2([first, second], 0) if None in parts else np.array(parts[0] + parts[1], np.int64)


def batch_sizes(like: Tensor, example_sizes: TensorOrArray) -> TensorOrArray:
    return _joined(
        sizes_from(like, 0, 1), example_sizes if example_sizes.dtype == np.int64 else as_int64(example_sizes)
    )


def repeated(x: Tensor, like: Tensor) -> Tensor:
    """`x` once for each entry of `like`."""
    return raw.BroadcastTo(x, batch_sizes(like, sizes_from(x)))


def move_axis(x: Tensor, source: int, target: int) -> Tensor:
    if source == target:
        return x
    if x.ndim is None:
        raise Unbatchable
    order = list(range(x.ndim))
    order.insert(target % x.ndim, order.pop(source))
    return x if order == sorted(order) else raw.Transpose(x, order)


def merge_leading(x: Tensor, count: int = 2) -> Tensor:
    """`x` with its first `count` axes as one. A -1 would not do for an empty batch."""
    total = functools.reduce(operator.mul, [sizes_from(x, axis, axis + 1) for axis in range(count)])
    return raw.Reshape(x, _joined(total, sizes_from(x, count)))


def split_leading(x: Tensor, like: Tensor, count: int = 2) -> Tensor:
    """The inverse of `merge_leading(like, count)`."""
    return raw.Reshape(x, _joined(sizes_from(like, 0, count), sizes_from(x, 1)))
