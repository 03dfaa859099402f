"""The state that random kernels draw from, and that `opreg.random.set_seed` resets."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.random import Generator


def generator_for(*numbers: int) -> Generator:
    """A generator that `numbers` alone decide, each taken modulo 2**64."""
    # Words of one width, since NumPy would read (2**32, 0) and (0, 1) alike.
    words = np.array([number % 2**64 for number in (len(numbers), *numbers)], "<u8").view("<u4")
    return np.random.Generator(np.random.PCG64(words))


class _Streams:
    def __init__(self, seed: int | None) -> None:
        self.seed = seed
        self._shared: Generator | None = None  # Importing numpy.random can wait.
        self._draws: dict[tuple[int, int], Iterator[int]] = {}

    def next(self, seed: int, seed2: int) -> Generator:
        if seed or seed2:
            draw = next(self._draws.setdefault((seed, seed2), itertools.count()))
            return generator_for(seed, seed2, draw, *([] if self.seed is None else [self.seed]))
        if self._shared is None:
            self._shared = np.random.default_rng() if self.seed is None else generator_for(self.seed)
        return self._shared


_streams = _Streams(None)


def reset(seed: int | None) -> None:
    """Starts every stream anew: from `seed`, or else unpredictably."""
    global _streams
    _streams = _Streams(seed)


def next_generator(seed: int, seed2: int) -> Generator:
    """What an op with these attrs draws from now. Each pair has its own stream, and (0, 0) is the shared one."""
    return _streams.next(seed, seed2)


def _diverge_from_parent() -> None:
    if _streams.seed is None:
        _streams._shared = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_diverge_from_parent)
