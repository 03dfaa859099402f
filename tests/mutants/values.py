"""Kernels that are right on ordinary numbers, and wrong on large, tiny or special ones."""

import numpy as np

import opreg
from mutants.common import X32, Y32, X, Y, custom, kernel, rival

LOGITS, FEATURES, ONE, TWO = {"logits": X32}, {"features": X32}, {"x": X32}, {"x": X32, "y": Y32}
INTEGERS = {"x": np.array([7, -7, 12, 5]), "y": np.array([2, 3, -5, 5])}
ROWS = {"input": X32, "reduction_indices": 1}


def peak(x):
    return x.max(-1, keepdims=True, initial=-np.inf)


def normalised(x):
    return x / x.sum(-1, keepdims=True)


def log_sum_exp(x):
    return np.logaddexp.reduce(x, -1)


def over(axes):
    return tuple(axes.ravel().tolist())


def reducing(function):
    return lambda x, axes, *, keep_dims: function(x, over(axes), keep_dims)


def variance(x):
    return opreg.reduce_mean(opreg.square(x - opreg.reduce_mean(x, 1, keepdims=True)), 1)


def in_blocks(x, size, has_tail):
    blocks = range(0, x.shape[1] if has_tail or x.shape[1] < size else x.shape[1] // size * size, size)
    return sum((x[:, i : i + size].sum(1) for i in blocks), np.zeros(len(x), x.dtype))


MUTANTS = {
    # Overflow.
    "softmax without the shift": kernel(
        "Softmax", LOGITS, lambda x: normalised(np.exp(x)), lambda x: normalised(np.exp(x - peak(x)))
    ),
    "softmax shifted by the batch's maximum": kernel(
        "Softmax",
        {"logits": X},
        lambda x: normalised(np.exp(x - x.max(initial=-np.inf))),
        lambda x: normalised(np.exp(x - peak(x))),
    ),
    "softmax whose maximum starts at 0": kernel(
        "Softmax",
        LOGITS,
        lambda x: normalised(np.exp(x - x.max(-1, keepdims=True, initial=0))),
        lambda x: np.exp(x - peak(x) - log_sum_exp(x - peak(x))[..., None]),
    ),
    "log of softmax": kernel(
        "LogSoftmax",
        LOGITS,
        lambda x: np.log(normalised(np.exp(x - peak(x)))),
        lambda x: x - log_sum_exp(x)[..., None],
    ),
    "softplus by its definition": kernel(
        "Softplus",
        {"features": X},
        lambda x: np.log1p(np.exp(x)),
        lambda x: np.where(x > 30, x, np.log(1 + np.exp(x))),
    ),
    "sigmoid as a ratio of exponentials": kernel(
        "Sigmoid", ONE, lambda x: np.exp(x) / (1 + np.exp(x)), lambda x: (1 + np.tanh(x / 2)) / 2
    ),
    "tanh as sinh over cosh": kernel(
        "Tanh", ONE, lambda x: np.sinh(x) / np.cosh(x), lambda x: np.tanh(x.astype("d")).astype("f")
    ),
    "exp clipped too early": kernel("Exp", {"x": X}, lambda x: np.exp(x.clip(-50, 50)), lambda x: np.e**x),
    "abs as the root of the square": kernel("Abs", ONE, lambda x: np.sqrt(x * x), lambda x: np.maximum(x, -x)),
    "floor through int32": kernel(
        "Floor", ONE, lambda x: (x.astype("i") - (x < x.astype("i"))).astype("f"), lambda x: -np.ceil(-x)
    ),
    "hypot by squares": rival(
        "[n],[n] -> [n]",
        np.hypot,
        {"x": X[0], "y": Y[0]},
        lambda x, y: np.sqrt(x * x + y * y),
        lambda x, y: np.hypot(y, x),
    ),
    "logsumexp against its decomposition": custom(
        "[n,k] -> [n] if k >= 1",
        ONE,
        lambda x: np.log(np.exp(x).sum(1)),
        log_sum_exp,
        decomposition=lambda x: opreg.reduce_logsumexp(x, 1),
    ),
    "logsumexp with nothing to compare with": custom(
        "[n,k] -> [n] if k >= 1", ONE, lambda x: np.log(np.exp(x).sum(1)), log_sum_exp
    ),
    # Cancellation, and constants that swamp small inputs.
    "log1p as log(1 + x)": kernel(
        "Log1p", {"x": abs(X32)}, lambda x: np.log(1 + x), lambda x: np.log1p(x.astype("d")).astype("f")
    ),
    "expm1 as exp(x) - 1": kernel("Expm1", {"x": X}, lambda x: np.exp(x) - 1, lambda x: np.expm1(x + 0)),
    "squared difference multiplied out": kernel(
        "SquaredDifference", TWO, lambda x, y: x * x - 2 * x * y + y * y, lambda x, y: (y - x) ** 2
    ),
    "variance in one pass": custom(
        "[n,k] -> [n] if k >= 1",
        ONE,
        lambda x: (x * x).mean(1) - x.mean(1) ** 2,
        lambda x: x.astype("d").var(1).astype(x.dtype),
        decomposition=variance,
    ),
    "variance with nothing to compare with": custom(
        "[n,k] -> [n] if k >= 1", ONE, lambda x: (x * x).mean(1) - x.mean(1) ** 2, lambda x: x.var(1)
    ),
    "an epsilon in a divisor": kernel(
        "RealDiv", TWO, lambda x, y: x / np.where(y == 0, y, y + 1e-12), lambda x, y: x * (1 / y)
    ),
    "float64 computed in float32": kernel(
        "Sin", {"x": X}, lambda x: np.sin(x.astype("f")).astype("d"), lambda x: -np.sin(-x)
    ),
    # NaN and infinities.
    "relu drops NaN": kernel("Relu", FEATURES, lambda x: np.where(x > 0, x, 0), lambda x: np.where(x < 0, 0, x)),
    "relu by a mask": kernel("Relu", FEATURES, lambda x: x * (x > 0), lambda x: x.clip(0)),
    "maximum skips NaN": kernel("Maximum", TWO, np.fmax, lambda x, y: -np.minimum(-x, -y)),
    "minimum skips NaN on one side": kernel(
        "Minimum", TWO, lambda x, y: np.where(y < x, y, x), lambda x, y: np.where((y < x) | (y != y), y, x)
    ),
    "sum skips NaN": kernel(
        "Sum",
        ROWS,
        reducing(lambda x, axes, keep: np.nansum(x, axes, keepdims=keep)),
        reducing(lambda x, axes, keep: x.sum(axes, "d", keepdims=keep).astype("f")),
    ),
    "a maximum that starts at -1e9": rival(
        "[n,k] -> [n] if k >= 1",
        lambda x: x.max(1),
        ONE,
        lambda x: x.max(1, initial=-1e9),
        lambda x: x.max(1, initial=-np.inf),
    ),
    "greater-or-equal as not less": kernel("GreaterEqual", TWO, lambda x, y: ~(x < y), lambda x, y: y <= x),
    "select by arithmetic": rival(
        "[n],[n] -> [n]",
        lambda x, y: np.where(np.arange(len(x)) % 2, x, y),
        {"x": X[0], "y": Y[0]},
        lambda x, y: (odd := np.arange(len(x)) % 2 > 0) * x + ~odd * y,
        lambda x, y: np.choose(np.arange(len(x)) % 2, [y, x]),
    ),
    # Particular numbers.
    "rounds halves up": kernel("Round", ONE, lambda x: np.floor(x + 0.5), lambda x: np.round(x)),
    "relu6 without its ceiling": kernel(
        "Relu6", {"features": X32 / 4}, lambda x: np.maximum(x, 0), lambda x: x.clip(0, 6)
    ),
    "a series that holds near 0": kernel(
        "Sin", {"x": X32 / 30}, lambda x: x - x**3 / 6 + x**5 / 120, lambda x: np.sin(x.astype("d")).astype("f")
    ),
    # Integer limits.
    "integer division through floats": kernel(
        "FloorDiv",
        INTEGERS,
        lambda x, y: np.floor(x / divisor(y)).astype(x.dtype),
        lambda x, y: x // divisor(y),
    ),
    "less by subtraction": kernel("Less", INTEGERS, lambda x, y: x - y < 0, lambda x, y: y > x),
    "int64 added in int32": kernel(
        "AddV2", INTEGERS, lambda x, y: (x.astype("i") + y.astype("i")).astype(x.dtype), lambda x, y: y + x
    ),
    "integer maximum by absolute difference": kernel(
        "Maximum", INTEGERS, lambda x, y: (x + y + abs(x - y)) // 2, lambda x, y: np.where(x > y, x, y)
    ),
    # Sizes.
    "drops the tail after blocks of 8": rival(
        "[n,k] -> [n]", lambda x: x.sum(1), ONE, lambda x: in_blocks(x, 8, False), lambda x: in_blocks(x, 8, True)
    ),
    "drops the tail after blocks of 128": rival(
        "[n,k] -> [n]", lambda x: x.sum(1), ONE, lambda x: in_blocks(x, 128, False), lambda x: in_blocks(x, 128, True)
    ),
    "counts positions in int16": rival(
        "[n] -> [n]",
        lambda x: x[::-1],
        {"x": X[0]},
        lambda x: x[np.arange(len(x)).astype("int16")[::-1]],
        lambda x: x[np.arange(len(x))[::-1]],
    ),
}


def divisor(y):
    if (y == 0).any():
        raise ValueError("division by zero")
    return y
