"""Random tensors. One sampler serves an op's stateful form and its stateless one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import reference
from opreg.runtime.randomness import generator_for, next_generator
from opreg.schema import DType
from opreg.schema.arrays import Array

if TYPE_CHECKING:
    from numpy.random import Generator

_HALF_STEPS = 2048  # The multiples of 1/2048 in [0, 1) are all float16 numbers, so none rounds up to 1.


def _uniform(rng: Generator, count: int, dtype: DType) -> Array:
    if dtype == np.float16:
        return (rng.integers(_HALF_STEPS, size=count) / _HALF_STEPS).astype(dtype)
    return rng.random(count, dtype)


def _normal(rng: Generator, count: int, dtype: DType) -> Array:
    wide: Any = np.promote_types(dtype, np.float32)
    return rng.standard_normal(count, wide).astype(dtype, copy=False)


def _truncated_normal(rng: Generator, count: int, dtype: DType) -> Array:
    values = _normal(rng, count, dtype)
    (outside,) = (abs(values) > 2).nonzero()
    if len(outside):
        values[outside] = _truncated_normal(rng, len(outside), dtype)
    return values


def _register_floats(op: str, stateless_op: str, sample: Callable[[Generator, int, DType], Array]) -> None:
    def draw(rng: Generator, shape: Array, dtype: DType) -> Array:
        sizes = shape.tolist()
        return sample(rng, math.prod(sizes), dtype).reshape(sizes)

    reference(op)(lambda shape, *, seed, seed2, dtype: draw(next_generator(seed, seed2), shape, dtype))
    reference(stateless_op)(lambda shape, seed, *, dtype: draw(generator_for(*seed.tolist()), shape, dtype))


_register_floats("RandomUniform", "StatelessRandomUniform", _uniform)
_register_floats("RandomStandardNormal", "StatelessRandomNormal", _normal)
_register_floats("TruncatedNormal", "StatelessTruncatedNormal", _truncated_normal)


def _integers(rng: Generator, shape: Array, minval: Array, maxval: Array) -> Any:
    if minval >= maxval and shape.all():
        raise InvalidArgumentError(f"minval must be below maxval, got {minval} and {maxval}")
    return rng.integers(int(minval), int(maxval), shape.tolist(), minval.dtype)


def _classes(rng: Generator, logits: Array, num_samples: Array, dtype: DType) -> Array:
    logits = logits.astype(np.float64)
    peaks = logits.max(1, keepdims=True, initial=-np.inf)
    for row in np.flatnonzero(~np.isfinite(peaks))[:1]:
        raise InvalidArgumentError(f"the largest of logits[{row}] must be finite, got {peaks[row, 0]}")
    totals = np.exp(logits - peaks).cumsum(1)
    row_sums = totals[:, -1:].reshape(len(logits), 1)  # One column, even with no rows and no classes.
    draws = rng.random((len(logits), int(num_samples))) * row_sums
    classes = np.empty(draws.shape, dtype)
    for out, row_totals, row_draws in zip(classes, totals, draws, strict=True):
        out[:] = row_totals.searchsorted(row_draws, "right")
    return classes


def _shuffled(rng: Generator, value: Array) -> Array:
    return value[rng.permutation(len(value))] if value.ndim else value


@reference("RandomUniformInt")
def uniform_int(shape: Array, minval: Array, maxval: Array, *, seed: int, seed2: int) -> Any:
    return _integers(next_generator(seed, seed2), shape, minval, maxval)


@reference("StatelessRandomUniformInt")
def stateless_uniform_int(shape: Array, seed: Array, minval: Array, maxval: Array) -> Any:
    return _integers(generator_for(*seed.tolist()), shape, minval, maxval)


@reference("Multinomial")
def multinomial(logits: Array, num_samples: Array, *, seed: int, seed2: int, output_dtype: DType) -> Array:
    return _classes(next_generator(seed, seed2), logits, num_samples, output_dtype)


@reference("StatelessMultinomial")
def stateless_multinomial(logits: Array, num_samples: Array, seed: Array, *, output_dtype: DType) -> Array:
    return _classes(generator_for(*seed.tolist()), logits, num_samples, output_dtype)


@reference("RandomShuffle")
def shuffle(value: Array, *, seed: int, seed2: int) -> Array:
    return _shuffled(next_generator(seed, seed2), value)


@reference("StatelessRandomShuffle")
def stateless_shuffle(value: Array, seed: Array) -> Array:
    return _shuffled(generator_for(*seed.tolist()), value)
