"""The tables that `ai.onnx.ml` ops keep in their attrs: labels, mappings and coefficients."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.schema.arrays import Array, as_array
from opreg.schema.dtypes import STRING, DType, dtype_name

Attrs: TypeAlias = Mapping[str, Any]
INT64, FLOAT32 = np.dtype("int64"), np.dtype("float32")
TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")  # In the order of TreeEnsemble's numbers.
CAST_MAP_DTYPES: dict[str, DType] = {"TO_FLOAT": FLOAT32, "TO_INT64": INT64, "TO_STRING": STRING}
_SUFFIXES = {"strings": STRING, "int64s": INT64, "ints": INT64, "floats": FLOAT32, "tensor": None}
_DEFAULTS = {"O": "default_string", "i": "default_int64", "f": "default_float"}


def demand(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidArgumentError(problem)


def choice(given: Attrs, name: str, allowed: tuple[str, ...]) -> str:
    """The attr's value, which may also be a position in `allowed`."""
    value = given[name]
    if isinstance(value, int):
        demand(0 <= value < len(allowed), f"{name} must be in [0, {len(allowed)}), got {value}")
        return allowed[value]
    demand(value in allowed, f"{name} must be one of {', '.join(allowed)}, got {value!r}")
    return str(value)


def floats(given: Attrs, name: str) -> Array:
    """A list of floats, or the tensor that stands in for it in double precision. An absent one is empty."""
    tensor: Array | None = given.get(f"{name}_as_tensor")
    demand(tensor is None or not given.get(name), f"{name} and {name}_as_tensor cannot both be given")
    return np.array(given.get(name) or (), FLOAT32) if tensor is None else tensor.ravel()


def table(given: Attrs, prefix: str) -> Array:
    """The one attr that is given among `prefix_strings`, `prefix_int64s` and so on."""
    dtypes = {name: dtype for suffix, dtype in _SUFFIXES.items() if (name := f"{prefix}_{suffix}") in given}
    found = [name for name in dtypes if given[name] is not None and np.size(given[name])]
    demand(len(found) == 1, f"exactly one of {', '.join(dtypes)} must be given, got {len(found)}")
    return as_array(given[found[0]], dtypes[found[0]]).ravel()


@attrs.frozen
class Encoding:
    """What a LabelEncoder or a CategoryMapper turns each key into."""

    keys: Array
    values: Array
    default: Array  # A vector of one element.


def encoding(given: Attrs, dtype: DType) -> Encoding:
    """`dtype` is that of the input, by which the older ops choose their direction."""
    if "keys_strings" in given:
        keys, values = table(given, "keys"), table(given, "values")
    else:
        words = as_array(given.get("cats_strings") or given.get("classes_strings") or [], STRING)
        numbers = np.array(given.get("cats_int64s", range(len(words))) or (), INT64)
        keys, values = (words, numbers) if dtype == STRING else (numbers, words)
    if keys.dtype != dtype:
        raise DTypeError(f"the keys are {dtype_name(keys.dtype)}, but X is {dtype_name(dtype)}")
    demand(len(keys) == len(values), f"there are {len(keys)} keys for {len(values)} values")
    demand(values.dtype.kind in _DEFAULTS, f"the values cannot be {dtype_name(values.dtype)}")
    default = given.get("default_tensor")
    if default is None:
        default = as_array(given[_DEFAULTS[values.dtype.kind]], values.dtype)
    demand(default.size == 1 and default.dtype == values.dtype, "default_tensor must be one element like the values")
    return Encoding(keys, values, default.reshape(1))


def matrix(given: Attrs, name: str, rows: int, what: str) -> Array:
    """A list of floats that has one row for each of `what`."""
    flat = floats(given, name)
    demand(rows > 0 and len(flat) and len(flat) % rows == 0, f"the {len(flat)} {name} do not split among {rows} {what}")
    return flat.reshape(rows, -1)


@attrs.frozen
class LinearModel:
    weights: Array  # `[scores, features]`
    intercepts: Array


def linear_model(given: Attrs) -> LinearModel:
    intercepts = floats(given, "intercepts")
    if "targets" in given:
        weights = matrix(given, "coefficients", given["targets"], "targets")
    else:
        count = len(table(given, "classlabels"))
        weights = matrix(given, "coefficients", len(intercepts) or count, "classes")
        demand(len(weights) == count or (len(weights), count) == (1, 2), f"{count} labels for {len(weights)} classes")
    demand(len(intercepts) in (0, len(weights)), f"there are {len(intercepts)} intercepts for {len(weights)} targets")
    return LinearModel(weights, intercepts if len(intercepts) else np.zeros(len(weights), FLOAT32))


@attrs.frozen
class SupportVectors:
    """The scores are `kernel(x, vectors) @ weights + rho`. Without `weights`, the vectors are a linear model."""

    vectors: Array  # `[vectors, features]`
    weights: Array | None  # `[classes - 1, vectors]` as in libsvm, and one row for a regressor.
    rho: Array


def support_vectors(given: Attrs) -> SupportVectors:
    choice(given, "kernel_type", ("LINEAR", "POLY", "RBF", "SIGMOID"))
    demand(len(given["kernel_params"] or ()) in (0, 3), "kernel_params must be gamma, coef0 and degree")
    classes = 1 if "n_supports" in given else len(table(given, "classlabels"))
    counts = [given["n_supports"]] if "n_supports" in given else given["vectors_per_class"] or [0]
    demand(min(counts) >= 0, f"the number of support vectors cannot be negative, got {counts}")
    rho, pairs = floats(given, "rho"), max(classes * (classes - 1) // 2, 1)
    demand(len(rho), "rho is missing")
    if not sum(counts):
        return SupportVectors(matrix(given, "coefficients", classes, "classes"), None, rho[:1])
    demand(len(counts) == classes, f"vectors_per_class has {len(counts)} entries for {classes} classes")
    weights = matrix(given, "coefficients", max(classes - 1, 1), "rows")
    demand(weights.shape[1] == sum(counts), f"the coefficients are for {weights.shape[1]} of {sum(counts)} vectors")
    sizes = {len(floats(given, "prob_a")), len(floats(given, "prob_b"))}
    demand(len(rho) >= pairs and sizes in ({0}, {pairs}), f"rho, prob_a and prob_b need {pairs} entries each")
    return SupportVectors(matrix(given, "support_vectors", sum(counts), "vectors"), weights, rho[:pairs])
