"""Turns what users pass into arrays. Python numbers adapt to the dtype asked for; arrays are never cast."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.isolation import quietly
from opreg.limits import MAX_RANK
from opreg.schema.dtypes import STRING, DType, dtype_name
from opreg.schema.nulls import refuse_nulls

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

_PYTHON_SCALARS = frozenset((bool, int, float, complex, str, bytes))
# The dtype kinds that a Python value of each kind may become. "V" covers bfloat16 and its kin.
_BECOMES = {"b": "b", "i": "iufcV", "u": "iufcV", "f": "fcV", "c": "c"}
_FREE_DTYPES: dict[str, DType] = {"b": np.dtype(bool), "f": np.dtype("float32"), "c": np.dtype("complex128")}


def is_python_value(value: object) -> bool:
    """Whether `value` has no dtype of its own: a Python scalar, or nested lists that start with one."""
    for _ in range(MAX_RANK + 1):
        if not isinstance(value, list | tuple | range):
            return type(value) in _PYTHON_SCALARS
        if not value:
            return True
        value = value[0]
    return True


def as_array(value: object, dtype: DType | None = None) -> Array:
    """`value` as a native-endian array, without a copy where possible. With `dtype`, it must fit that dtype."""
    if type(value) is np.ndarray:
        array = _normalise(value)
    elif isinstance(value, list | tuple | range) or type(value) in _PYTHON_SCALARS:
        array = _from_python(value, dtype)
    else:
        array = _normalise(_from_foreign(value))
    if dtype is not None and array.dtype != dtype:
        raise DTypeError(f"expected {dtype_name(dtype)}, got {dtype_name(array.dtype)}; cast it first")
    return array


def _from_foreign(value: Any) -> Array:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):  # type: ignore[no-untyped-call,unused-ignore]
        raise InvalidArgumentError("a masked array has hidden entries; call .filled() first")
    refuse_nulls(value)
    try:
        if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            return np.from_dlpack(value)
        return np.asarray(value)
    except (RuntimeError, BufferError) as error:
        raise DTypeError(f"cannot read {type(value).__name__} as an array: {error}") from error


def _normalise(array: Array) -> Array:
    dtype = array.dtype
    if dtype.kind in "OSUT":
        return _as_bytes(array.astype(object, copy=False))
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def _as_bytes(array: Array) -> Array:
    kinds = set(map(type, array.flat))
    if kinds <= {bytes}:
        return array
    for kind in kinds:
        if issubclass(kind, list | tuple | np.ndarray):
            raise _uneven_rows()
        if not issubclass(kind, bytes | str):
            raise DTypeError(f"a tensor holds numbers of one dtype or strings, but this holds {kind.__name__} objects")
    result = np.empty(array.size, object)
    result[:] = [s.encode("utf-8", "surrogateescape") if isinstance(s, str) else bytes(s) for s in array.flat]
    return result.reshape(array.shape)


def _uneven_rows() -> InvalidArgumentError:
    return InvalidArgumentError(
        "the rows have different lengths or depths; use opreg.ragged.constant for ragged data, "
        "or RaggedTensor.from_arrow for a column of lists"
    )


def _from_python(value: object, dtype: DType | None) -> Array:
    try:
        array = np.array(value)
    except ValueError:
        raise _uneven_rows() from None
    kind = array.dtype.kind
    if kind == "O" and all(type(item) is int for item in array.flat):
        raise InvalidArgumentError("an integer does not fit in 64 bits")
    if kind in "OSU":
        # From the original: NumPy's fixed-width strings drop trailing NULs.
        return _as_bytes(np.array(value, object))
    if not is_python_value(value):
        if kind == "f" and np.isnan(array).any():
            refuse_nulls(value)
        return array
    if dtype is None:
        return _with_free_dtype(array)
    if array.size == 0:
        return array.astype(dtype)
    if kind == "f" and dtype.kind in "iu" and all(type(item) is int for item in np.array(value, object).flat):
        array, kind = np.array(value, object), "i"  # NumPy makes floats of ints on both sides of 2**63.
    target = "i" if dtype.kind == "V" and "int" in dtype.name else dtype.kind  # int4 and its kin.
    if dtype == STRING or target not in _BECOMES.get(kind, ""):
        what = {"b": "bool", "f": "float", "c": "complex"}.get(kind, "int")
        raise DTypeError(f"expected {dtype_name(dtype)}, got a Python {what}")
    if target in "iu":
        # Objects are ints on both sides of 2**63, which only uint64 can hold together.
        can_cast = array.dtype != object or (array.min() >= 0 and dtype == np.uint64)
        converted = array.astype(dtype) if can_cast else np.zeros_like(array, dtype)
        if (changed := converted != array).any():
            raise InvalidArgumentError(f"{max(array[changed].tolist(), key=abs)} does not fit in {dtype_name(dtype)}")
        return converted
    return quietly(array.astype)(dtype)


def _with_free_dtype(array: Array) -> Array:
    if array.dtype.kind in "iu":
        narrow = array.astype(np.int32)
        return narrow if (narrow == array).all() else array
    return quietly(array.astype)(_FREE_DTYPES[array.dtype.kind], copy=False)


def frozen(array: Array) -> Array:
    """A read-only array that later writes to `array` cannot reach."""
    root: Any = array
    while isinstance(root, np.ndarray) and not root.flags.writeable:
        if root.base is None or isinstance(root.base, bytes):
            return array
        root = root.base
    # An axis of stride 0 is a broadcast, and stays one.
    compact = array[(*(slice(0, 1) if stride == 0 else slice(None) for stride in array.strides), ...)].copy()
    compact.flags.writeable = False
    return compact if compact.shape == array.shape else np.broadcast_to(compact, array.shape)


def box(value: object) -> Array:
    """NumPy gives scalars, or bare `bytes`, for results of rank 0."""
    if type(value) is np.ndarray:
        return value
    return np.array(value, object) if isinstance(value, bytes) else np.asarray(value)
