"""Matrix products and contractions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opreg.kernels.common import reference
from opreg.schema.arrays import Array

# Below this many elements, finding an order of contraction costs more than it saves.
_PLANNED_EINSUM_SIZE = 2048


def _plain_product(attrs: Mapping[str, Any], specs: Sequence[Any]) -> Callable[..., Any] | None:
    """The method is quicker to call than `np.dot`, which first looks for overrides."""
    return None if attrs["transpose_a"] or attrs["transpose_b"] else np.ndarray.dot


@reference("MatMul", specialise=_plain_product, fresh=True)
def matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Any:
    return np.dot(a.T if transpose_a else a, b.T if transpose_b else b)


@reference("BatchMatMulV2", specialise=lambda attrs, specs: None if attrs["adj_x"] or attrs["adj_y"] else np.matmul)
def batch_matmul(x: Array, y: Array, *, adj_x: bool, adj_y: bool) -> Any:
    return np.matmul(x.mT.conj() if adj_x else x, y.mT.conj() if adj_y else y)


@reference("Einsum")
def einsum(inputs: list[Array], *, equation: str) -> Any:
    is_large = len(inputs) > 1 and all(x.size for x in inputs) and sum(x.size for x in inputs) > _PLANNED_EINSUM_SIZE
    result = np.einsum(equation.replace(" ", ""), *inputs, optimize=is_large or len(inputs) > 3)
    return result.astype(inputs[0].dtype, copy=False)
