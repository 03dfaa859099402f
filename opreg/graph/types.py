"""The types in the signatures of ops' functions: they take `TensorLike`, and give `Dense`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import numpy.typing as npt

from opreg.graph.indexed_slices import IndexedSlices
from opreg.graph.node import Tensor, TensorComparison
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.shapes import Dim, Shape

# What is known to be converted already. It suits a parameter, or a variable that is assigned both kinds.
TensorOrArray: TypeAlias = Tensor | Array
# What an op takes.
TensorLike: TypeAlias = Tensor | TensorComparison | IndexedSlices | Dim | Shape | npt.ArrayLike | Sequence["TensorLike"]
# With None, since that is in the type of `Tensor.dtype`.
DTypeLike: TypeAlias = npt.DTypeLike | None

if TYPE_CHECKING:

    class Dense(Tensor, np.ndarray[Any, DType]):  # type: ignore[misc]
        """What an op gives: a `Tensor` inside a graph, and an array outside one.

        That depends on where the call is made, which no checker can tell. So it passes for either, where a union
        would pass for neither.
        """

        shape: Any  # A `Shape`, or a tuple.
        dtype: DType
        ndim: int
        size: int

        def __array__(self, dtype: DTypeLike = None, /, *, copy: bool | None = None) -> Array: ...  # type: ignore[override]
        def __bool__(self) -> bool: ...  # type: ignore[override]
        def __float__(self) -> float: ...  # type: ignore[override]
        def __int__(self) -> int: ...  # type: ignore[override]
        def __iter__(self) -> Iterator[Dense]: ...

else:
    Dense = Tensor | np.ndarray
