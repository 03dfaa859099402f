"""Right ops that extreme values must not get accused, hang or exhaust; and the doubts that they leave."""

import math
import sys

import numpy as np
import pytest
from mutants import MUTANTS
from mutants.common import SPLITS, VALUES, X32, V, W, X, by_row, custom, declare, gradient, kernel, rival, row_ids

import opreg
from opreg.testing import check_op

ONE, SAME, PAIR, PAIRED = {"x": V}, "[n] -> [n]", {"x": V, "y": W}, "[n],[n] -> [n]"


def right(make, *arguments, **keywords):
    """The last of `arguments` stands for both parts of a mutant."""
    return make(*arguments, arguments[-1], **keywords)


def textbook_log_sum_exp(x):
    peak = x.max(1)
    return peak + np.log(np.exp(x - peak[:, None]).sum(1))


def looped(function):
    return lambda x: np.array([function(item) for item in x.ravel().tolist()], x.dtype).reshape(x.shape)


def normalised(x):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)


def checked_lookup(x, rows):
    if (rows < 0).any():
        raise IndexError("a row is negative")
    return x[rows]


def row_mean_grad(g, v, splits):
    return opreg.gather(g / opreg.cast(opreg.maximum(splits[1:] - splits[:-1], 1), g.dtype), row_ids(splits)), None


RIGHT = {
    "better than its reference": right(rival, PAIRED, lambda x, y: np.sqrt(x * x + y * y), PAIR, np.hypot),
    "better than its decomposition": right(
        custom, SAME, ONE, lambda x: np.logaddexp(x, 0), decomposition=lambda x: opreg.math.log(1 + opreg.exp(x))
    ),
    "keeps digits that its decomposition loses": right(
        custom, SAME, ONE, np.expm1, decomposition=lambda x: opreg.exp(x) - 1
    ),
    "accumulates in float64": right(
        rival, "[n,k] -> [n,k] if k >= 1", normalised, {"x": X32}, lambda x: normalised(x.astype("d")).astype(x.dtype)
    ),
    "NaN where the reference is infinite": right(
        rival, "[n,k] -> [n] if k >= 1", lambda x: np.logaddexp.reduce(x, 1), {"x": X}, textbook_log_sum_exp
    ),
    "raises where the reference is infinite": right(kernel, "Exp", {"x": X}, looped(math.exp)),
    "another order of products": right(
        rival,
        "[n,k],[k,m] -> [n,m]",
        np.matmul,
        {"x": X32, "y": X32.T},
        lambda x, y: (x[:, ::-1, None] * y[::-1]).sum(1),
    ),
    "reduces its argument itself": right(
        rival, SAME, np.sin, ONE, lambda x: np.sin(np.where(abs(x) > 4, x % (2 * np.pi), x))
    ),
    "refuses what NumPy wraps": right(
        rival, "[n],[k] -> [k]", lambda x, rows: x[rows], {"x": V, "rows": np.array([2, 0])}, checked_lookup
    ),
    "a gradient with an epsilon": right(
        gradient,
        "[n] -> []",
        lambda x: np.linalg.norm(x),
        ONE,
        lambda g, x: g * x / opreg.sqrt(opreg.reduce_sum(x * x) + 1e-20),
    ),
    "a noisy tail": right(gradient, SAME, lambda x: np.log(1 + np.exp(x)), ONE, lambda g, x: g * opreg.sigmoid(x)),
    "a sawtooth": right(gradient, SAME, lambda x: x - np.floor(x), ONE, lambda g, x: g),
    "a mean of empty rows": right(
        gradient,
        "[t],[b+1] -> [b]",
        lambda v, splits: by_row(np.mean, v, splits),
        {"v": VALUES, "splits": SPLITS},
        row_mean_grad,
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_op_passes(name):
    assert RIGHT[name].check(RIGHT[name].right).cases


def test_a_reference_that_overflows_is_a_doubt():
    mutant = RIGHT["better than its reference"]
    (doubt,) = mutant.check(mutant.right).doubts
    assert "which is itself inexact there" in doubt


def test_a_loop_that_never_converges_is_a_doubt():
    def halved(x):
        while not (abs(x) < 1).all():
            x = x / 2
        return x

    op, tracer = declare(SAME, halved, ONE), sys.gettrace()
    opreg.kernel(op, priority=1)(lambda x: halved(x))
    assert any("does not finish" in doubt and "np.nan" in doubt for doubt in check_op(op, **ONE).doubts)
    assert sys.gettrace() is tracer


def test_counts_and_data_that_sizes_a_result_stay_small():
    seen = []

    def repeat(x, counts):
        seen.append(max(abs(x[np.isfinite(x)]).max(initial=0), abs(counts).max(initial=0)))
        return np.repeat(x, counts)

    sample = {"x": V, "counts": np.array([1, 0, 4])}
    op = declare("[n],[n] -> [m]", repeat, sample)
    opreg.kernel(op, priority=1)(lambda x, counts: repeat(x, counts))
    check_op(op, **sample)
    assert max(seen) < 1000


@pytest.mark.parametrize(
    "name",
    ["softplus by its definition", "relu drops NaN", "less by subtraction", "gather wraps", "huber has no linear part"],
)
def test_the_printed_case_fails_again(name):
    mutant = MUTANTS[name]
    op = mutant.plant(mutant.wrong)
    with pytest.raises(AssertionError) as caught:
        check_op(op, **mutant.sample)
    call = str(caught.value).split("smallest failing case: ")[1].splitlines()[0]
    with pytest.raises(AssertionError, match=r"disagrees|accepts|finite differences"):
        eval(call, {"check_op": check_op, "np": np})


def test_a_decomposition_that_reads_an_axis_still_gets_extreme_values():
    opreg.register_op("Total", ["x: double", "axis: int64"], ["y: double"])
    opreg.decomposition("Total")(lambda op: opreg.reduce_sum(*op.inputs))
    opreg.kernel("Total")(lambda x, axis: np.nansum(x, int(axis)))
    with pytest.raises(AssertionError, match="not nan"):
        check_op("Total", x=X, axis=1)


def test_the_second_order_is_checked_past_a_kink():
    def rule(g, x):
        return g * (x + opreg.stop_gradient(opreg.clip_by_value(x, -5, 5) - x))

    mutant = right(gradient, SAME, lambda x: np.where(abs(x) < 5, x * x / 2, 5 * abs(x) - 12.5), ONE, rule)
    with pytest.raises(AssertionError, match="second-order gradient"):
        mutant.check(rule)
