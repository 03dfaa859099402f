"""How the time of a loop's gradient grows with its length, for each way of reading one step.

    python -m benchmarks.loop_gradients

Each step reads a slice of 64 by 64 floats. Linear growth keeps the time per step the same.
"""

import time
import timeit

import numpy as np

import opreg

WIDTH = 64
STEPS = (50, 200, 800)
# The axis that counts the steps, and how a step is read.
READS = {
    "x[t]": (0, lambda x, t: x[t]),
    "x[:, t]": (1, lambda x, t: x[:, t]),
    "slice": (1, lambda x, t: opreg.slice(x, [0, t, 0], [-1, 1, -1])),
    "gather, axis 1": (1, lambda x, t: opreg.gather(x, t, axis=1)),
    "gather_nd": (0, lambda x, t: opreg.gather_nd(x, [[t, i] for i in range(WIDTH)])),
    "gather, batch_dims 1": (1, lambda x, t: opreg.gather(x, (np.arange(WIDTH) + t) % 50, batch_dims=1)),
}


def seconds_per_step(axis, read, steps):
    def loss(x):
        return opreg.add_n([opreg.reduce_sum(opreg.square(read(x, t)) * (1.0 + t)) for t in range(steps)])

    sizes = [WIDTH, WIDTH]
    sizes.insert(axis, steps)
    x, gradient = np.ones(sizes, "float32"), opreg.function(opreg.grad(loss))
    gradient(x)
    return min(timeit.repeat(lambda: gradient(x), number=1, repeat=3, timer=time.process_time)) / steps


if __name__ == "__main__":
    print(f"{'CPU microseconds per step':26}", *(f"{steps:>8}" for steps in STEPS))
    for name, (axis, read) in READS.items():
        print(f"{name:26}", *(f"{seconds_per_step(axis, read, steps) * 1e6:8.0f}" for steps in STEPS))
