"""Matrix products and convolutions, as shares of the machine's peak. Needs GCC or clang, which builds peak.c.

python benchmarks/products.py
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import opreg

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, dtype=np.float32)


def peak():
    """GFLOP/s of all the threads."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "peak")
        source = Path(__file__).with_name("peak.c")
        subprocess.run(["cc", "-O2", "-march=native", "-ffp-contract=fast", source, "-o", program], check=True)
        return max(float(subprocess.check_output([program])) for _ in range(5)) * opreg.get_num_threads()


def constant_weights(rows, depth, columns):
    weights = floats(depth, columns)
    return lambda x: x @ weights, [floats(rows, depth)], rows * depth * columns


def fed_weights(rows, depth, columns):
    return opreg.matmul, [floats(rows, depth), floats(depth, columns)], rows * depth * columns


def gradient_of_weights(rows, depth, columns):
    return lambda x, y: opreg.matmul(x, y, True), [floats(rows, depth), floats(rows, columns)], rows * depth * columns


def attention(heads, length, width):
    def attend(q, k, v):
        return opreg.nn.softmax(opreg.matmul(q, k, transpose_b=True)) @ v

    return attend, list(floats(3, heads, length, width) / 4), 2 * heads * length * length * width


def convolution(side, taps, channels, filters):
    weights = floats(taps, taps, channels, filters)
    return lambda x: opreg.nn.conv2d(x, weights, 1, "SAME"), [floats(1, side, side, channels)], side**2 * weights.size


CASES = [
    (constant_weights, 1024, 384, 1536),
    (constant_weights, 16, 384, 1536),
    (constant_weights, 1, 512, 2048),
    (fed_weights, 2048, 128, 512),
    (gradient_of_weights, 2048, 128, 512),
    (attention, 96, 128, 32),
    (convolution, 28, 3, 128, 128),
    (convolution, 7, 3, 512, 512),
    (convolution, 56, 1, 24, 144),
]


def main():
    most = peak()
    print(f"peak {most:.0f} GFLOP/s")
    for make, *sizes in CASES:
        function, arguments, multiply_adds = make(*sizes)
        traced, best, end = opreg.function(function), np.inf, time.perf_counter() + 0.5
        while (start := time.perf_counter()) < end:
            traced(*arguments)
            best = min(best, time.perf_counter() - start)
        speed = 2e-9 * multiply_adds / best
        print(f"{make.__name__:20} {sizes!s:22} {speed:5.0f} GFLOP/s {speed / most:5.0%}")


if __name__ == "__main__":
    main()
