"""Teaches einops about tensors. It finds this class among the subclasses of its base, so importing is enough."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from einops._backends import AbstractBackend  # type: ignore[import-not-found,unused-ignore]

from opreg.graph.node import Tensor, TensorComparison
from opreg.shapes.dim import DimLike


class OpregBackend(AbstractBackend):  # type: ignore[misc,unused-ignore]
    framework_name = "opreg"

    def is_appropriate_type(self, tensor: object) -> bool:
        return isinstance(tensor, Tensor | TensorComparison)

    def shape(self, x: Tensor) -> list[DimLike]:
        """A list, which einops cannot hash. Hashing a dim would specialise the trace on its size."""
        return list(x.shape)

    def is_float_type(self, x: Tensor) -> bool:
        return x.dtype is not None and x.dtype.kind == "f"

    def add_axis(self, x: Any, new_position: int) -> object:
        return np.expand_dims(x, new_position)

    def tile(self, x: Any, repeats: Sequence[int]) -> object:
        return np.tile(x, repeats)

    def stack_on_zeroth_dimension(self, tensors: Sequence[Any]) -> object:
        return np.stack(tensors)

    def concat(self, tensors: Sequence[Any], axis: int) -> object:
        return np.concatenate(tensors, axis)

    def einsum(self, pattern: str, *operands: Any) -> object:
        return np.einsum(pattern, *operands)
