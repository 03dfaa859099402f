"""Calls the C extension with valid, spoilt and senseless arguments. `make sanitize` runs it under the sanitizers.

python tests/native/fuzz.py EXTENSION_FILE SECONDS [FIRST_SEED]
"""

import importlib.util
import itertools
import sys
import time

import numpy as np
from native_cases import CASES, Draw, assert_same, leaves, spoil

ODDITIES = [
    *(None, True, -1, 0, 3, 2**31, 2**63 - 1, -(2**63), 2**80, 1.5, "sum", "mean", "\ud800", [], [[0, 1]], [None] * 70),
    *(np.int64(1), np.array(0), np.array([b"a", b"b"], object), np.zeros(3, "S0"), np.zeros(3, "S5"), np.arange(3.0)),
    *(np.arange(3, dtype=dtype) for dtype in ("int8", "uint64", ">i8", "int32", "complex64")),
    *(np.zeros(shape, "int64") for shape in (0, 1, (3, 0), (0, 3), (1,) * 64, (2**59, 0), (0, 2**59), (2, 2**58, 0))),
    *(np.array(dims) for dims in ([0, 2**62], [2**62, 2**62], [2**62, 0], [-1, -1], [1] * 70)),
    [np.array([0, 1])] * 64,
]


def fuzz_once(extension, name, draw):
    function = getattr(extension, name)
    arguments, expected = CASES[name](draw)
    assert_same(function(*arguments), expected)
    for _ in range(30):
        changed = list(arguments)
        for _ in range(draw.pick(1, 1, 2, 3)):
            at = draw.number(0, len(changed) - 1)
            changed[at] = spoil(draw, arguments[at]) if draw.number(0, 2) else draw.pick(*ODDITIES, *arguments)
        result = function(*changed)
        assert result is None or all(array.flags.owndata for array in leaves(result))


def main(path, seconds, first_seed="0"):
    extension = importlib.util.module_from_spec(importlib.util.spec_from_file_location("_native", path))
    deadline = time.monotonic() + float(seconds)
    for seed in itertools.count(int(first_seed)):
        print(f"\rseed {seed}", end="", flush=True)
        extension.set_num_threads(seed % 3 + 1)
        extension.set_buffer_cache_limit(seed % 5 << 20)
        extension.allow_avx2(seed % 2 == 0)
        for name in CASES:
            fuzz_once(extension, name, Draw(seed, large=seed % 20 == 1))
        if time.monotonic() > deadline:
            break
    print(": no fault")


if __name__ == "__main__":
    main(*sys.argv[1:])
