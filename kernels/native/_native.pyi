"""The C kernels. Each returns new C-contiguous arrays, or None for bad input and for what it does not handle."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

def gather(params: _Array, indices: _Array, axis: _Array | int, batch_dims: int, /) -> _Array | None: ...
def gather_nd(params: _Array, indices: _Array, /) -> _Array | None: ...
def gather_gradient(
    params_shape: _Array, indices: _Array, axis: _Array | int, grad: _Array, batch_dims: int, /
) -> _Array | None: ...
def scatter_nd(indices: _Array, updates: _Array, shape: _Array, /) -> _Array | None: ...
def scatter_reduce(data: _Array, ids: _Array, count: _Array | int, reduction: str, /) -> _Array | None:
    """Row r is the "sum", "prod", "min" or "max" of `data[ids == r]`. Negative ids are dropped."""

def reduce_rows(
    data: _Array, indices: _Array | None, row_splits: _Array, reduction: str, empty_is_zero: bool, /
) -> _Array | None:
    """Reduces each row of `data[indices]`. Also takes "mean", which is otherwise NaN for an empty row."""

def combine(x: _Array, y: _Array, reduction: str, out: _Array | None, /) -> _Array | None:
    """The elementwise "sum" or "prod". `out` is None, or an input of the result's shape, which is then returned."""

def block_matmul(
    engine: str, a: _Array, b: _Array, rows: _Array, depths: _Array, columns: _Array, flip_a: bool, flip_b: bool, /
) -> _Array | None:
    """For float32 matrices that lie end to end in `a` and in `b`, their products, end to end in a vector."""

def ragged_gather(
    nested_splits: Sequence[_Array], values: _Array, indices: _Array, /
) -> tuple[list[_Array], _Array] | None:
    """Picks the rows `indices.ravel()`."""

def ragged_to_dense(values: _Array, row_splits: _Array, width: int, fill: _Array, /) -> _Array | None:
    """Cuts or pads rows to `width`, or to the longest row for -1. `fill` has some trailing dims of a value."""

def dense_to_ragged(padded: _Array, row_splits: _Array, /) -> _Array | None: ...
def ragged_range(starts: _Array, limits: _Array, deltas: _Array, int64: bool, /) -> tuple[_Array, _Array] | None:
    """Row splits and values, for integers."""

def splits_to_ids(row_splits: _Array, int64: bool, /) -> _Array | None: ...
def ids_to_splits(sorted_ids: _Array, rows: _Array | None, /) -> _Array | None: ...
def set_num_threads(threads: int, /) -> None: ...
def set_buffer_cache_limit(size: int, /) -> None: ...
def cached_bytes() -> int: ...
def allow_avx2(allowed: bool, /) -> bool:
    """Lets tests run the baseline loops. Returns whether AVX2 is in use."""

# The names in csrc/tape/tape.h, in their order, with spaces between.
OPCODES: str
TYPES: str
FORMATS: str

def engines() -> dict[str, int]:
    """The instruction sets that can run tapes here, best first, each with the width of its panels."""

def bind_tape(
    engine: str, table: _Array, constants: tuple[_Array, ...], inputs: int, outputs: int, /
) -> Callable[..., list[_Array] | tuple[int, ...] | None] | None:
    """A function from the inputs to the list of the outputs. One more argument, of float64, gets each stage's seconds.

    For a bad index it gives `(stage, which of its lookups, row, index, limit)`, and None if memory ran out.
    """
