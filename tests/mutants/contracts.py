"""Kernels and shape functions that break the contract of an op."""

import numpy as np

from mutants.common import X32, X, custom, kernel, shape

ONE = {"x": X}


def sort_in_place(x):
    x.sort()
    return x


def every_other(fill):
    def run(x):
        y = fill(x.shape, x.dtype)
        y[::2] = x[::2]
        return y

    return run


def softsign_into(x, out=None):
    out = np.abs(x, out=np.empty_like(x) if out is None else out)
    out += 1
    return np.divide(x, out, out=out)


def rows(c):
    return c.with_rank(c.input("x"), 2)[0]


def columns(c):
    return c.with_rank(c.input("x"), 2)[1]


MUTANTS = {
    "sorts its input": custom("[n,k] -> [n,k]", ONE, sort_in_place, np.sort),
    "leaves elements unset": custom("[n,k] -> [n,k]", ONE, every_other(np.empty), every_other(np.zeros)),
    "reads memory in order": custom("[n,k] -> [n*k]", ONE, lambda x: x.ravel("K"), lambda x: x.copy().ravel("K")),
    "promotes to float64": custom("[n,k] -> [n,k]", ONE, lambda x: x / np.sqrt(2), lambda x: x / 2**0.5),
    "squeezes a batch of one": custom(
        "[n,k] -> [n]", ONE, lambda x: x.sum(1, keepdims=True).squeeze(), lambda x: x.sum(1)
    ),
    "overwrites what it still needs": kernel(
        "Softsign",
        {"features": X32},
        softsign_into,
        lambda x, out=None: np.divide(x, abs(x) + 1, out=out),
        takes_out=True,
    ),
    "ignores a flag": kernel(
        "MatMul",
        {"a": X32[:, :3], "b": X32[:, 1:]},
        lambda a, b, *, transpose_a: (a.T if transpose_a else a) @ b,
        lambda a, b, *, transpose_a, transpose_b: np.einsum(
            "ij,jk", a.T if transpose_a else a, b.T if transpose_b else b
        ),
    ),
    "a stride's size rounds down": shape(
        lambda x: x[::2],
        {"x": X.T},
        lambda c: [rows(c) // 2, columns(c)],
        lambda c: [(rows(c) + 1) // 2, columns(c)],
    ),
    "swaps two equal dims": shape(
        lambda x: x.T, {"x": X[:, :3]}, lambda c: [rows(c), columns(c)], lambda c: [columns(c), rows(c)]
    ),
}
