"""Gradients that are right near the sample, or nowhere."""

import numpy as np

import opreg
from mutants.common import V, W, X, gradient
from opreg import where

PAIR, PAIRED = {"x": V, "y": W}, "[n],[n] -> [n]"


def elementwise(function, wrong, right, x=V):
    """`wrong` and `right` are slopes."""
    return gradient("[n] -> [n]", function, {"x": x}, lambda g, x: g * wrong(x), lambda g, x: g * right(x))


def step(condition, x):
    return opreg.cast(condition, x.dtype)


def huber(x, delta):
    return np.where(abs(x) < delta, x * x / 2, delta * (abs(x) - delta / 2))


def opposites(d_x):
    return d_x, -d_x


def norm(x):
    return opreg.sqrt(opreg.reduce_sum(x * x))


def clipped_norm_grad(g, x):
    size = opreg.maximum(norm(x), 5)
    return where(norm(x) > 5, 5 * (g - x * opreg.reduce_sum(g * x) / size**2) / size, g)


def naive_softmax(x):
    return opreg.exp(x) / opreg.reduce_sum(opreg.exp(x))


MUTANTS = {
    "relu6 has no upper kink": elementwise(
        lambda x: x.clip(0, 6), lambda x: step(x > 0, x), lambda x: step((x > 0) & (x < 6), x)
    ),
    "huber has no linear part": elementwise(
        lambda x: huber(x, 1), lambda x: x, lambda x: opreg.clip_by_value(x, -1, 1)
    ),
    "huber's tail lacks its delta": elementwise(
        lambda x: huber(x, 10),
        lambda x: where(abs(x) < 10, x, opreg.sign(x)),
        lambda x: opreg.clip_by_value(x, -10, 10),
    ),
    "hard swish is wrong below -3": elementwise(
        lambda x: x * (x + 3).clip(0, 6) / 6,
        lambda x: where(x > 3, 1, x / 3 + 0.5),
        lambda x: where(x > 3, 1, where(x < -3, 0, x / 3 + 0.5)),
    ),
    "hard sigmoid's kinks at 2.5, not 3": elementwise(
        lambda x: (x / 6 + 0.5).clip(0, 1), lambda x: step(abs(x) < 2.5, x) / 6, lambda x: step(abs(x) < 3, x) / 6
    ),
    "soft shrink has no dead zone": elementwise(
        lambda x: x - x.clip(-0.05, 0.05), opreg.ones_like, lambda x: step(abs(x) > 0.05, x), x=V + 2
    ),
    "a clip at 500 is ignored": elementwise(
        lambda x: x.clip(-500, 500), opreg.ones_like, lambda x: step(abs(x) < 500, x)
    ),
    "a clip at float16's largest is ignored": elementwise(
        lambda x: x.clip(-65504, 65504), opreg.ones_like, lambda x: step(abs(x) < 65504, x)
    ),
    "a floor under a logarithm is ignored": elementwise(
        lambda x: np.log(np.maximum(abs(x), 1e-4)),
        lambda x: opreg.math.divide_no_nan(opreg.ones_like(x), x),
        lambda x: where(abs(x) > 1e-4, 1 / where(abs(x) > 1e-4, x, 1), 0),
    ),
    "leaky relu's slope on the left": elementwise(
        lambda x: np.where(x > 0, x, x / 10),
        lambda x: 0.99 * step(x > 0, x) + 0.01,
        lambda x: 0.9 * step(x > 0, x) + 0.1,
        x=abs(V),
    ),
    "a phase that wraps at pi": elementwise(
        lambda x: np.arccos(np.cos(x)), opreg.sign, lambda x: opreg.sign(opreg.sin(x))
    ),
    "softplus's slope overflows": elementwise(
        lambda x: np.logaddexp(x, 0), lambda x: opreg.exp(x) / (1 + opreg.exp(x)), opreg.sigmoid
    ),
    "elu's unused branch overflows": elementwise(
        lambda x: np.where(x > 0, x, np.expm1(x)),
        lambda x: step(x > 0, x) + step(x <= 0, x) * opreg.exp(x),
        lambda x: opreg.exp(opreg.minimum(x, 0)),
    ),
    "logsumexp's slope overflows": gradient(
        "[n] -> [] if n >= 1",
        lambda x: np.logaddexp.reduce(x),
        {"x": V},
        lambda g, x: g * naive_softmax(x),
        lambda g, x: g * opreg.nn.softmax(x),
    ),
    "smooth L1 of a difference": gradient(
        PAIRED,
        lambda x, y: huber(x - y, 3),
        PAIR,
        lambda g, x, y: opposites(g * (x - y)),
        lambda g, x, y: opposites(g * opreg.clip_by_value(x - y, -3, 3)),
    ),
    "a hinge that is always active": gradient(
        PAIRED,
        lambda x, y: np.maximum(1 - x * y, 0),
        PAIR,
        lambda g, x, y: (-g * y, -g * x),
        lambda g, x, y: (-g * y * step(x * y < 1, x), -g * x * step(x * y < 1, x)),
    ),
    "clipping by norm passes straight through": gradient(
        "[n] -> [n]", lambda x: x * (5 / np.maximum(np.linalg.norm(x), 5)), {"x": V}, lambda g, x: g, clipped_norm_grad
    ),
    "a product divides by zero": gradient(
        "[n] -> []",
        np.prod,
        {"x": V},
        lambda g, x: g * opreg.reduce_prod(x) / x,
        lambda g, x: g * opreg.math.cumprod(x, exclusive=True) * opreg.math.cumprod(x, exclusive=True, reverse=True),
    ),
    "a running sum is not reversed": gradient(
        "[n] -> [n]", np.cumsum, {"x": V}, lambda g, x: opreg.cumsum(g), lambda g, x: opreg.cumsum(g, reverse=True)
    ),
    "a mean divides by the sample's size": gradient(
        "[n,k] -> [n] if k >= 1",
        lambda x: x.mean(1),
        {"x": X},
        lambda g, x: g[:, None] * opreg.ones_like(x) / 4,
        lambda g, x: g[:, None] * opreg.ones_like(x) / opreg.cast(opreg.shape(x)[1], x.dtype),
    ),
}
