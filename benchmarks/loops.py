"""Microseconds of CPU time per round of small loops, and of their gradients, at two lengths.

    python benchmarks/loops.py

A figure that is the same at both lengths means linear time. The bodies are tiny, so that the loop's own cost shows.
"""

import time

import numpy as np

import opreg
from opreg import raw_ops

LENGTHS = (1000, 8000)
W = np.eye(4) / 2


def count(xs):
    return opreg.while_loop(lambda i: i < opreg.shape(xs)[0], lambda i: i + 1, [0])[0]


def add_up(xs):
    return opreg.scan(lambda total, x: total + x, xs, xs[0])


def recurrent(xs):
    return opreg.scan(lambda h, x: opreg.tanh(x + h @ W), xs, xs[0])


def indexed(xs):
    return opreg.while_loop(lambda t, _: t < opreg.shape(xs)[0], lambda t, h: (t + 1, h + xs[t]), (0, xs[0]))[1]


def ragged(xs):
    rows = opreg.RaggedTensor.from_row_lengths(opreg.reshape(xs, [-1]), opreg.fill(opreg.shape(xs)[:1], 8))
    return opreg.map_fn(opreg.cumsum, rows).flat_values


def lists(xs):
    """As TensorFlow writes `tf.map_fn`."""
    steps, source = opreg.shape(xs)[0], raw_ops.TensorListFromTensor(xs, -1)

    def body(t, target):
        row = raw_ops.TensorListGetItem(source, t, [2, 4], element_dtype=xs.dtype)
        return t + 1, raw_ops.TensorListSetItem(target, t, row * row)

    target = raw_ops.TensorListReserve([2, 4], steps, element_dtype=xs.dtype)
    filled = opreg.while_loop(lambda t, _: t < steps, body, (0, target))[1]
    return raw_ops.TensorListStack(filled, [2, 4], element_dtype=xs.dtype)


def per_round(function, length):
    xs, seconds = np.ones((length, 2, 4)), []
    for _ in range(6):
        start = time.process_time()
        function(xs)
        seconds.append(time.process_time() - start)
    return f"{min(seconds) / length * 1e6:8.1f}"


if __name__ == "__main__":
    print(f"{'':10}{'value':>16}{'gradient':>16}\n{'rounds':10}" + "".join(f"{n:8}" for n in LENGTHS * 2))
    for program in (count, add_up, recurrent, indexed, ragged, lists):
        forms = [opreg.function(program)] if program is count else [opreg.function(program), opreg.grad(program)]
        print(f"{program.__name__:10}" + "".join(per_round(form, length) for form in forms for length in LENGTHS))
