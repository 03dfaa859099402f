"""Types for functions that take ragged tensors too, and for gradient makers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, overload

from opreg.graph import Dense, IndexedSlices, Tensor, TensorLike
from opreg.ops.dispatch import Ragged
from opreg.schema import DType

R = TypeVar("R", bound=Ragged)
Operand: TypeAlias = TensorLike | Ragged
Gradient: TypeAlias = Tensor | IndexedSlices
# What a gradient maker gives: an entry per input, which for a list input is a list.
Gradients: TypeAlias = Gradient | Sequence["Gradients"] | None

if TYPE_CHECKING:
    from opreg.ops.ragged.tensor import RaggedTensor

    class RaggedOrDense(RaggedTensor, Dense):  # type: ignore[misc]
        """A result that is ragged if a ragged axis is left, which depends on ranks. It passes for either."""

        shape: Any
        dtype: DType
        ndim: int

        def __iter__(self) -> Iterator[RaggedOrDense]: ...

else:
    RaggedOrDense = Ragged | Dense


class Unary(Protocol):
    @overload
    def __call__(self, x: R, name: str | None = None) -> R: ...
    @overload
    def __call__(self, x: TensorLike, name: str | None = None) -> Dense: ...


class Binary(Protocol):
    @overload
    def __call__(self, x: R, y: Operand, name: str | None = None) -> R: ...
    @overload
    def __call__(self, x: TensorLike, y: R, name: str | None = None) -> R: ...
    @overload
    def __call__(self, x: TensorLike, y: TensorLike, name: str | None = None) -> Dense: ...
