"""PyTorch's jagged nested tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, ShapeError
from opreg.extras import import_extra
from opreg.graph.scopes import eagerly
from opreg.ops.ragged.interop.lists import Even, Parts, build, from_zero, take_apart
from opreg.ops.ragged.levels import Levels
from opreg.schema.arrays import Array, as_array

torch = import_extra("torch")


def from_torch(nested: Any) -> Parts:
    if not isinstance(nested, torch.Tensor) or nested.layout != torch.jagged:
        raise DTypeError("expected a nested tensor with layout=torch.jagged")
    if not isinstance(nested.shape[1], torch.SymInt):
        raise ShapeError("the ragged dim must be dim 1; transpose the nested tensor back first")
    values, offsets = as_array(nested.values().detach()), as_array(nested.offsets())
    if nested.lengths() is None:
        return build([from_zero(offsets)], values[offsets[0] : offsets[-1]])
    # The rows have gaps between them.
    starts = offsets[:-1].astype(np.int64)
    splits, positions = eagerly(raw.RaggedRange)(starts, starts + as_array(nested.lengths()), 1)
    return build([splits], eagerly(raw.Gather)(values, positions))


def _tensor(array: Array) -> Any:
    """PyTorch has no read-only tensors, so those are copied."""
    return torch.from_numpy(np.require(array, requirements="W"))


def to_torch(x: Levels) -> Any:
    (outer, *inner), values = take_apart(x)
    if values.dtype == object:
        raise DTypeError("PyTorch has no string tensors")
    if not all(isinstance(level, Even) for level in inner):
        raise ShapeError(f"a jagged tensor has one ragged dim, got the shape {x.shape}; see merge_dims and to_tensor")
    offsets = np.arange(outer.nrows + 1) * outer.width if isinstance(outer, Even) else outer
    values = values.reshape(offsets[-1], *(level[1] for level in inner))
    # Without these bounds, PyTorch pads each row to the number of all the values.
    lengths = np.diff(offsets) if len(offsets) > 1 else np.zeros(1, int)
    return torch.nested.nested_tensor_from_jagged(
        _tensor(values), _tensor(offsets), min_seqlen=int(lengths.min()), max_seqlen=int(lengths.max())
    )
