"""Each likely fix is the one given for its kind of bug, and the op passes once it is followed."""

import itertools

import numpy as np
import pytest
from mutants import MUTANTS
from mutants.common import X32, Mutant, V, W, X, custom, declare, gradient, kernel
from mutants.refusals import RAGGED, ROW_WISE, valid

import opreg
from opreg.testing import check_op, fixes

ONE, SAME, PAIR = {"x": V}, "[n] -> [n]", {"x": V, "y": W}
calls, buffers = itertools.count(), {}


def buffer_like(x):
    return buffers.setdefault((x.shape, x.dtype), np.empty(x.shape, x.dtype))


def like_torch(x):
    """What `torch.from_numpy` demands."""
    if min(x.strides) < 0:
        raise ValueError("at least one stride is negative")
    return -x


def plant_two_outputs(answer):
    opreg.register_op("Planted", ["x: double"], ["y: double", "z: double"])
    opreg.shape_fn("Planted")(lambda c: answer(c.input("x")))
    opreg.kernel("Planted")(lambda x: (-x, x + 1))
    return "Planted"


def plant_shape(rule):
    op = declare(None, np.negative, ONE)
    opreg.shape_fn(op)(rule)
    return op


def plant_broadcasting(rule):
    op = declare("[...],[...] -> [...]", np.add, PAIR)
    opreg.gradient(op)(lambda node, grad: [rule(grad, x) for x in node.inputs])
    return op


def sum_filled(is_indexed):
    def run(v, splits):
        rows, result = is_indexed(np.diff(valid(v, splits))), np.zeros(len(splits) - 1, v.dtype)
        result[rows] = np.add.reduceat(v, splits[:-1][rows]) * (np.diff(splits)[rows] > 0)
        return result

    return run


def of_square(wrong):
    return gradient(SAME, np.square, ONE, wrong, lambda g, x: 2 * g * x)


FOLLOWED = {
    "SAMPLE": Mutant(lambda signature: declare(signature, np.negative, ONE), {"x": X}, SAME, "[n,k] -> [n,k]"),
    "OUTPUT_COUNT": custom(SAME, ONE, lambda x: (-x, x), lambda x: -x),
    "NOT_AN_ARRAY": custom(SAME, ONE, lambda x: {"y": -x}, lambda x: -x),
    "DTYPE": custom(SAME, ONE, lambda x: x / np.sqrt(2), lambda x: (x / np.sqrt(2)).astype(x.dtype)),
    "WRITES": MUTANTS["sorts its input"],
    "STRIDES": custom(SAME, ONE, lambda x: like_torch(np.ascontiguousarray(x)), lambda x: like_torch(x.copy())),
    "VARIES": custom(SAME, ONE, lambda x: x + next(calls), lambda x: x + 1),
    "REUSED_RESULT": custom(SAME, ONE, lambda x: np.negative(x, out=buffer_like(x)), np.negative),
    "NOT_FRESH": kernel("Identity", {"input": X32}, lambda x: x, lambda x: x.copy(), fresh=True),
    "OUT": MUTANTS["overwrites what it still needs"],
    "DISAGREES": MUTANTS["relu6 without its ceiling"],
    "ACCEPTS": MUTANTS["gather lets negative indices through"],
    "OVERFLOW": MUTANTS["softmax without the shift"],
    "CANCELLATION": MUTANTS["log1p as log(1 + x)"],
    "NAN": kernel("Relu", {"features": X32}, lambda x: np.where(x > 0, x, 0), lambda x: np.maximum(x, 0)),
    "INFINITY": MUTANTS["relu by a mask"],
    "INTEGER_LIMITS": MUTANTS["less by subtraction"],
    "EMPTY_ROWS": custom(
        ROW_WISE, RAGGED, sum_filled(lambda lengths: lengths >= 0), sum_filled(lambda lengths: lengths > 0)
    ),
    "SHAPE_COUNT": Mutant(plant_two_outputs, ONE, lambda shape: shape, lambda shape: (shape, shape)),
    "SHAPE": Mutant(lambda signature: declare(signature, lambda x: x[x > 0], ONE), ONE, SAME, "[n] -> [m]"),
    "SOUNDNESS": Mutant(plant_shape, ONE, lambda c: list(c.input("x")), lambda c: c.with_rank(c.input("x"), 1)),
    "GRADIENT_FROM_OPS": of_square(lambda g, x: 2 * g * np.asarray(x)),
    "GRADIENT_SHAPE": Mutant(
        plant_broadcasting, PAIR, lambda g, x: g, lambda g, x: opreg.raw_ops.SumToShape(g, opreg.shape(x))
    ),
    "GRADIENT_RAISES": of_square(lambda g, x: 2 * g * x + 0 * opreg.gather(x, opreg.size(x) - 1)),
    "GRADIENT_MISSING": gradient("[n],[n] -> [n]", np.add, PAIR, lambda g, x, y: (None, g), lambda g, x, y: (g, g)),
    "GRADIENT_SIGN": of_square(lambda g, x: -2 * g * x),
    "GRADIENT_FORMULA": of_square(lambda g, x: 2 * x),
    "GRADIENT_PIECES": MUTANTS["hard swish is wrong below -3"],
    "GRADIENT_NOT_FINITE": MUTANTS["elu's unused branch overflows"],
    "GRADIENT_ROWS": MUTANTS["reduceat, against its gradient"],
    "SECOND_ORDER": of_square(lambda g, x: 2 * g * opreg.stop_gradient(x)),
    "BATCHING": MUTANTS["batching takes every input as mapped"],
    "NOT_ELEMENTWISE": MUTANTS["declared elementwise, but is not"],
    "COST": MUTANTS["a cost in flops"],
    "BY_PARTS": MUTANTS["a part that exports as another function"],
}


def test_every_fix_is_followed():
    assert set(FOLLOWED) == {name for name in vars(fixes) if name.isupper()}


@pytest.mark.parametrize("name", FOLLOWED)
def test_the_fix_mends_the_op(name):
    if name == "BY_PARTS":
        pytest.importorskip("onnxruntime")
    mutant = FOLLOWED[name]
    with pytest.raises(AssertionError) as caught:
        mutant.check(mutant.wrong)
    assert str(caught.value).endswith(f"likely fix: {getattr(fixes, name).format(name='x')}")
    assert mutant.check(mutant.right).cases


@pytest.mark.heavy
def test_a_copy_suits_torch():
    torch = pytest.importorskip("torch")
    op = declare(SAME, lambda x: torch.lgamma(torch.from_numpy(x.copy())).numpy(), ONE)
    assert check_op(op, x=np.arange(1.0, 4)).cases
