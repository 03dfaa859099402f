"""Random tensors. Each op has a stateful form, and a stateless one that its `seed` input alone decides."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast, overload

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import Dense, DTypeLike, TensorLike, convert_to_tensor
from opreg.ops.array_tools import as_dtype_of, as_sizes, constant_of, raw_op, sizes_of
from opreg.ops.dispatch import dispatchable
from opreg.ops.math.elementwise import FLOAT
from opreg.ops.types import R
from opreg.registry import declare_op, not_differentiable
from opreg.runtime import randomness
from opreg.schema import as_dtype, dtype_name

__all__: list[str] = []

_INDEX = "{int32, int64}"
_SEED_ATTRS = ["seed: int = 0  # With `seed2`, picks a stream; (0, 0) is the shared one.", "seed2: int = 0"]
_SEED = "seed: Tseed  # Two integers."
_STATELESS: dict[str, str] = {}


def _declare(op: str, stateless: str, inputs: Sequence[str], output: str, attrs: Sequence[str], doc: str) -> None:
    _STATELESS[op] = stateless
    declare_op(op, [x for x in inputs if x != _SEED], [output], [*_SEED_ATTRS, *attrs], doc=doc, stateful=True)
    doc = f"{doc} The same `seed` gives the same result."
    declare_op(stateless, inputs, [output], [*attrs, f"Tseed: {_INDEX} = DT_INT64"], doc=doc)
    not_differentiable(op, stateless)


for _op, _twin, _doc in (
    ("RandomUniform", "StatelessRandomUniform", "Uniform numbers in [0, 1)."),
    ("RandomStandardNormal", "StatelessRandomNormal", "Normal numbers with mean 0 and variance 1."),
    ("TruncatedNormal", "StatelessTruncatedNormal", "Standard normal numbers, drawn again until they are in [-2, 2]."),
):
    _declare(_op, _twin, ["shape: T", _SEED], "output: dtype", [f"dtype: {FLOAT} = DT_FLOAT", f"T: {_INDEX}"], _doc)
_declare(
    "RandomUniformInt",
    "StatelessRandomUniformInt",
    ["shape: T", _SEED, "minval: Tout", "maxval: Tout"],
    "output: Tout",
    [f"Tout: {_INDEX}", f"T: {_INDEX}"],
    "Uniform integers in [minval, maxval), for two scalars.",
)
_declare(
    "Multinomial",
    "StatelessMultinomial",
    ["logits: T  # `[batch, classes]`", "num_samples: int32", _SEED],
    "output: output_dtype",
    ["T: realnumbertype", f"output_dtype: {_INDEX} = DT_INT64"],
    "Per row, classes drawn with the probabilities `softmax(logits)`. A logit of -inf is never drawn.",
)
_declare(
    "RandomShuffle", "StatelessRandomShuffle", ["value: T", _SEED], "output: T", ["T: type"], "The rows, shuffled."
)

# Calls a stateful op, or its stateless form, with inputs and attrs by name.
_Draw = Callable[..., Dense]
_NoiseShape = TensorLike | Sequence[TensorLike | None] | None


def _as_seed(seed: int) -> int:
    try:
        return (operator.index(seed) + 2**63) % 2**64 - 2**63
    except TypeError:
        raise DTypeError(f"seed must be an integer or None, got {seed!r:.100}") from None


def _stateful(seed: int | None) -> _Draw:
    attrs = {} if seed is None else {"seed": _as_seed(seed), "seed2": 1}
    return lambda op, **arguments: raw_op(op)(**arguments, **attrs)


def _stateless(seed: TensorLike) -> _Draw:
    return lambda op, **arguments: raw_op(_STATELESS[op])(**arguments, seed=seed)


def _spread(unit: TensorLike, scale: TensorLike, shift: TensorLike, name: str | None) -> Dense:
    return raw.AddV2(raw.Mul(unit, scale), shift, name=name)


def _uniform(
    draw: _Draw, shape: TensorLike, minval: TensorLike, maxval: TensorLike | None, dtype: DTypeLike, name: str | None
) -> Dense:
    dtype, shape = as_dtype(dtype), as_sizes(shape)
    if dtype.kind in "iu":
        if maxval is None:
            raise InvalidArgumentError(f"uniform numbers of {dtype_name(dtype)} need a maxval")
        return draw("RandomUniformInt", shape=shape, minval=minval, maxval=maxval, Tout=dtype, name=name)
    if type(minval) is int and minval == 0 and maxval is None:
        return draw("RandomUniform", shape=shape, dtype=dtype, name=name)
    low, high = (convert_to_tensor(x, dtype) for x in (minval, 1 if maxval is None else maxval))
    return _spread(draw("RandomUniform", shape=shape, dtype=dtype), raw.Sub(high, low), low, name)


def _normal(
    op: str, draw: _Draw, shape: TensorLike, mean: TensorLike, stddev: TensorLike, dtype: DTypeLike, name: str | None
) -> Dense:
    return _spread(draw(op, shape=as_sizes(shape), dtype=dtype), stddev, mean, name)


_plain_normal, _truncated_normal = partial(_normal, "RandomStandardNormal"), partial(_normal, "TruncatedNormal")


def _categorical(draw: _Draw, logits: TensorLike, num_samples: TensorLike, dtype: DTypeLike, name: str | None) -> Dense:
    return draw("Multinomial", logits=logits, num_samples=num_samples, output_dtype=dtype, name=name)


def _shuffle(draw: _Draw, value: TensorLike, name: str | None) -> Dense:
    """A gather, so that gradients flow."""
    value = convert_to_tensor(value)
    if value.ndim == 0:
        return value
    order = draw("RandomShuffle", value=raw.Range(0, sizes_of(value)[0], 1))
    return raw.GatherV2(value, order, 0, name=name)


def _dropout(draw: _Draw, x: TensorLike, rate: TensorLike, noise_shape: _NoiseShape, name: str | None) -> Dense:
    x = convert_to_tensor(x, dtype_hint="float32")
    if x.dtype is not None and x.dtype.kind != "f":
        raise DTypeError(f"dropout needs floats, got {dtype_name(x.dtype)}")
    wide = as_dtype("float64" if x.dtype == "float64" else "float32")  # float16 would blur the rate.
    rate = raw.EnsureShape(as_dtype_of(rate, wide), shape=[])
    if (known := constant_of(rate)) is not None and not 0 <= known < 1:
        raise InvalidArgumentError(f"rate must be in [0, 1), got {known:g}")
    if known is None:
        is_valid = raw.LogicalAnd(raw.GreaterEqual(rate, 0), raw.Less(rate, 1))
        rate = raw.Guard(rate, is_valid, message="rate must be in [0, 1)")
    sizes = sizes_of(x)
    if isinstance(noise_shape, list | tuple):
        count = len(noise_shape)
        noise_shape = [
            sizes[i - count] if n is None else as_dtype_of(n, sizes.dtype) for i, n in enumerate(noise_shape)
        ]
    noise_sizes = sizes if noise_shape is None else as_sizes(cast(TensorLike, noise_shape))
    noise = draw("RandomUniform", shape=noise_sizes, dtype=wide)
    is_kept = raw.BroadcastTo(raw.GreaterEqual(noise, rate), sizes)
    return raw.SelectV2(is_kept, raw.RealDiv(x, as_dtype_of(raw.Sub(1, rate), x.dtype)), 0, name=name)


def set_seed(seed: int | None) -> None:
    """Makes the stateful ops repeat their results from here on, in graphs too. None makes them unpredictable again."""
    randomness.reset(None if seed is None else _as_seed(seed))


def uniform(
    shape: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = "float32",
    seed: int | None = None,
    name: str | None = None,
) -> Dense:
    """Uniform numbers in [minval, maxval). For floats, `maxval` is 1 by default."""
    return _uniform(_stateful(seed), shape, minval, maxval, dtype, name)


def stateless_uniform(
    shape: TensorLike,
    seed: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Dense:
    """`uniform`, decided by the two integers in `seed`."""
    return _uniform(_stateless(seed), shape, minval, maxval, dtype, name)


def normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = "float32",
    seed: int | None = None,
    name: str | None = None,
) -> Dense:
    """Normally distributed numbers."""
    return _plain_normal(_stateful(seed), shape, mean, stddev, dtype, name)


def stateless_normal(
    shape: TensorLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Dense:
    """`normal`, decided by the two integers in `seed`."""
    return _plain_normal(_stateless(seed), shape, mean, stddev, dtype, name)


def truncated_normal(
    shape: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = "float32",
    seed: int | None = None,
    name: str | None = None,
) -> Dense:
    """`normal`, with each number drawn again until it is within two `stddev` of the mean."""
    return _truncated_normal(_stateful(seed), shape, mean, stddev, dtype, name)


def stateless_truncated_normal(
    shape: TensorLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Dense:
    """`truncated_normal`, decided by the two integers in `seed`."""
    return _truncated_normal(_stateless(seed), shape, mean, stddev, dtype, name)


def categorical(
    logits: TensorLike,
    num_samples: TensorLike,
    dtype: DTypeLike = None,
    seed: int | None = None,
    name: str | None = None,
) -> Dense:
    """For each row of `logits`, `num_samples` classes drawn with the probabilities `softmax(logits)`."""
    return _categorical(_stateful(seed), logits, num_samples, dtype, name)


def stateless_categorical(
    logits: TensorLike, num_samples: TensorLike, seed: TensorLike, dtype: DTypeLike = "int64", name: str | None = None
) -> Dense:
    """`categorical`, decided by the two integers in `seed`."""
    return _categorical(_stateless(seed), logits, num_samples, dtype, name)


def shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Dense:
    """The rows of `value` in a random order."""
    return _shuffle(_stateful(seed), value, name)


def stateless_shuffle(value: TensorLike, seed: TensorLike, name: str | None = None) -> Dense:
    """`shuffle`, decided by the two integers in `seed`. Tensors of one length get the same order."""
    return _shuffle(_stateless(seed), value, name)


def split(seed: TensorLike, num: TensorLike = 2) -> Dense:
    """`num` new seeds from one, as an int64 matrix of shape `[num, 2]`."""
    return stateless_uniform([num, 2], seed, -(2**63), 2**63 - 1, "int64")


@overload
def dropout(
    x: R, rate: TensorLike, noise_shape: _NoiseShape = None, seed: int | None = None, name: str | None = None
) -> R: ...
@overload
def dropout(
    x: TensorLike,
    rate: TensorLike,
    noise_shape: _NoiseShape = None,
    seed: int | None = None,
    name: str | None = None,
) -> Dense: ...
@dispatchable
def dropout(
    x: TensorLike,
    rate: TensorLike,
    noise_shape: _NoiseShape = None,
    seed: int | None = None,
    name: str | None = None,
) -> Dense:
    """Zeroes each element with probability `rate`, and scales the rest by `1 / (1 - rate)`.

    The choices have `noise_shape`, which broadcasts to that of `x`.
    """
    return _dropout(_stateful(seed), x, rate, noise_shape, name)


@overload
def stateless_dropout(
    x: R, rate: TensorLike, seed: TensorLike, noise_shape: _NoiseShape = None, name: str | None = None
) -> R: ...
@overload
def stateless_dropout(
    x: TensorLike, rate: TensorLike, seed: TensorLike, noise_shape: _NoiseShape = None, name: str | None = None
) -> Dense: ...
@dispatchable
def stateless_dropout(
    x: TensorLike, rate: TensorLike, seed: TensorLike, noise_shape: _NoiseShape = None, name: str | None = None
) -> Dense:
    """`dropout`, decided by the two integers in `seed`."""
    return _dropout(_stateless(seed), x, rate, noise_shape, name)
