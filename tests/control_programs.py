"""Functions that branch and loop, each beside the same thing in Python's own control flow."""

import numpy as np

import opreg

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape) / 2


def rnn(xs, w, h):
    return opreg.scan(lambda h, x: opreg.tanh(x + h @ w), xs, h)


def rnn_unrolled(xs, w, h):
    return opreg.stack([h := opreg.tanh(x + h @ w) for x in xs])


def indexed(xs, w, h):
    def body(t, h):
        return t + 1, opreg.tanh(xs[:, -1 - t] + h @ w) * opreg.gather(xs, t, axis=1)

    return opreg.while_loop(lambda t, _: t < opreg.shape(xs)[1], body, (0, h))[1]


def indexed_unrolled(xs, w, h):
    for t in range(xs.shape[1]):
        h = opreg.tanh(xs[:, -1 - t] + h @ w) * xs[:, t]
    return h


def picking(xs, h):
    def body(t, h):
        place = opreg.stack([t % 2, t])
        extra = opreg.cond(
            t > 1, lambda: opreg.gather_nd(xs, [[[0, 1, 2]], [[0, 1, 2]]]), lambda: opreg.reduce_sum(h, 1, True)
        )
        return t + 1, opreg.tanh(opreg.gather_nd(xs, place) * h + extra)

    return opreg.while_loop(lambda t, _: t < opreg.shape(xs)[1], body, (0, h))[1]


def picking_unrolled(xs, h):
    for t in range(xs.shape[1]):
        h = opreg.tanh(xs[t % 2, t] * h + (xs[0, 1, 2] if t > 1 else opreg.reduce_sum(h, 1, True)))
    return h


def grow(cache, w):
    return opreg.concat([cache, opreg.tanh(opreg.reduce_sum(cache * cache, 1, keepdims=True) @ w + 0.3)], 1)


def growing(cache, w):
    return opreg.while_loop(lambda c: opreg.shape(c)[1] < 5, lambda c: grow(c, w), [cache])[0]


def growing_unrolled(cache, w):
    while cache.shape[1] < 5:
        cache = grow(cache, w)
    return cache


def nested(xs, w):
    def outer(total, row):
        inner = opreg.scan(lambda a, x: opreg.cond(x > 0, lambda: a * x + w, lambda: opreg.sin(a)), row, total)
        return opreg.while_loop(lambda a: True, lambda a: opreg.cos(a) * w, [inner[-1]], maximum_iterations=2)[0]

    return opreg.scan(outer, xs, w, reverse=True)


def nested_unrolled(xs, w):
    a, results = w, []
    for row in xs[::-1]:
        for x in row:
            a = a * x + w if x > 0 else np.sin(a)
        results.append(a := np.cos(np.cos(a) * w) * w)
    return np.stack(results[::-1])


def swapping(a, b, w):
    """A gradient that takes two rounds to arrive, and a part of the state that needs none."""

    def body(i, state):
        return i + 1, {"n": state["n"] + 1, "b": state["a"] * w, "a": state["b"]}

    return opreg.while_loop(lambda i, _: i < 3, body, [0, {"a": a, "b": b, "n": 0.0}])[1]["a"]


def rows_of(values):
    return opreg.RaggedTensor.from_row_lengths(values, [2, 0, 3, 1])


def ragged_rows(values, w):
    def each(row):
        return {"same": opreg.cumsum(row * w), "sum": opreg.reduce_sum(row * row, 0)}

    found = opreg.map_fn(each, rows_of(values))
    return opreg.concat([found["same"].flat_values, found["sum"]], 0)


def ragged_rows_unrolled(values, w):
    rows = np.split(values, [2, 2, 5])
    return np.concatenate([*(np.cumsum(row * w, 0) for row in rows), [np.sum(row * row, 0) for row in rows]])


def ragged_state(values, w):
    def body(rows):
        return opreg.concat([rows * w, rows[:, :1]], 1)

    (rows,) = opreg.while_loop(lambda _: True, body, [rows_of(values)], maximum_iterations=2)
    return opreg.reduce_sum(opreg.cond(w > 0, lambda: rows * rows, lambda: rows[1:]), 1)


def ragged_state_unrolled(values, w):
    rows = np.split(values, [2, 2, 5])
    for _ in range(2):
        rows = [np.concatenate([row * w, row[:1]]) for row in rows]
    return np.array([np.sum(row * row) for row in rows] if w > 0 else [np.sum(row) for row in rows[1:]])


def lookups(table, w):
    def each(ids):
        return opreg.cond(ids[0] > 0, lambda: opreg.reduce_sum(opreg.gather(table, ids) ** 2, 0), lambda: w * w)

    return opreg.map_fn(each, np.array([[1, 3], [0, 2], [3, 3]]))


def changing_rank(x):
    return opreg.while_loop(lambda x: opreg.rank(x) > 0, lambda x: opreg.reduce_sum(x * x, 0), [x])[0]


# The name, the function, what it must equal, and arguments.
PROGRAMS = {
    "rnn": (rnn, rnn_unrolled, floats(4, 2, 3), floats(3, 3), floats(2, 3)),
    "indexed": (indexed, indexed_unrolled, floats(2, 4, 3), floats(3, 3), floats(2, 3)),
    "no round": (indexed, indexed_unrolled, floats(2, 0, 3), floats(3, 3), floats(2, 3)),
    "picking": (picking, picking_unrolled, floats(2, 4, 3), floats(2, 3)),
    "growing": (growing, growing_unrolled, floats(2, 2, 3), floats(3, 3)),
    "growing from nothing": (growing, growing_unrolled, floats(2, 0, 3), floats(3, 3)),
    "nested": (nested, nested_unrolled, floats(2, 3), floats(2)),
    "swapping": (swapping, lambda a, b, w: b * w, floats(2), floats(2), floats(2)),
    "ragged rows": (ragged_rows, ragged_rows_unrolled, floats(6, 2), floats(2)),
    "ragged state": (ragged_state, ragged_state_unrolled, floats(6), np.array(0.7)),
    "ragged state, other branch": (ragged_state, ragged_state_unrolled, floats(6), np.array(-0.7)),
    "lookups": (lookups, lambda t, w: np.stack([t[1] ** 2 + t[3] ** 2, w * w, 2 * t[3] ** 2]), floats(5, 2), floats(2)),
    "no initializer": (lambda x: opreg.scan(lambda a, b: a * b, x), lambda x: np.cumprod(x, 0), floats(4, 2)),
    "changing rank": (changing_rank, lambda x: np.sum(np.sum(x * x, 0) ** 2), floats(2, 3)),
}
