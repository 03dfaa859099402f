"""Ops that are each wrong in one way. `check_op` must name the fault, a small case that shows it, and a fix."""

import itertools
import re

import numpy as np
import pytest

import opreg
from opreg import TensorSpec
from opreg.testing import check_op

X = np.array([[0.5, 1.25, 2.0], [1.5, 0.75, 3.0]])
calls = itertools.count()
buffers = {}


def declare(kernel=np.square, shape=lambda c: c.input("x"), gradient=None, rival=None, outputs=("y: T",), more=()):
    opreg.register_op("Wrong", ["x: T", *more], outputs, ["T: {float, double}"])
    opreg.shape_fn("Wrong")(shape)
    opreg.kernel("Wrong", label="reference")(kernel)
    if rival:
        opreg.kernel("Wrong", types={"T": "float32"}, priority=1)(rival)
    if gradient:
        opreg.gradient("Wrong")(lambda op, grad: gradient(grad, *op.inputs))


def matrix(c):
    return c.with_rank(c.input("x"), 2)


def square_in_place(x):
    x *= x
    return x


def write_and_restore(x):
    x *= 2
    y = x * x / 4
    x /= 2
    return y


def reuse_buffer(x):
    return np.square(x, out=buffers.setdefault((x.shape, x.dtype), np.empty(x.shape, x.dtype)))


def skip_the_tail(x):
    y = np.zeros(x.size, x.dtype)
    done = x.size if x.size < 16 else x.size // 16 * 16
    y[:done] = x.ravel()[:done] ** 2
    return y.reshape(x.shape)


def fail_when_empty(x):
    return (x.reshape(len(x), -1) ** 2).reshape(x.shape)


def shape_for_ints_only(c):
    rows, columns = matrix(c)
    return [rows, columns if isinstance(columns, int) else 3]


def shape_that_compares_forms(c):
    rows, columns = matrix(c)
    c.require(str(columns) == "3", "x must have 3 columns")
    return [rows, columns]


def shape_that_demands_too_much(c):
    rows, columns = matrix(c)
    if not isinstance(rows, int):
        c.require(rows >= 1)
    return [rows, columns]


def broadcast_by_max(c):
    x, z = matrix(c), c.with_rank(c.input("z"), 2)
    if x.is_fully_defined() and z.is_fully_defined():
        return c.broadcast(x, z)
    return [opreg.shapes.dim_max(a, b) for a, b in zip(x, z, strict=True)]


def broadcast(c):
    return c.broadcast(c.input("x"), c.input("z"))


def fault(problem, fix, *, sample=None, case="", **parts):
    return parts, {"x": X} | (sample or {}), problem, fix, case


PAIR = {"more": ["z: T"], "sample": {"z": X + 1}}
ONE = r"x=np.array\(\[\[[^,]*\]\]"  # A single element.
EMPTY = r"x=np.zeros\("

FAULTS = {
    # Kernels against the declaration.
    "too many outputs": fault("one array for y, but returned 2", "one array per", kernel=lambda x: (x, x), case=EMPTY),
    "too few outputs": fault(
        "must return 2 outputs", "as a tuple", outputs=["y: T", "z: T"], shape=lambda c: [c.input("x")] * 2
    ),
    "no return": fault("returned None", "return one array", kernel=lambda x: None),
    "wrong dtype": fault("returned float32 for y", "astype", kernel=lambda x: x.astype("f"), case=EMPTY),
    "wrong dtype for float32 only": fault(
        "returned float64 for y, whose declared dtype is float32", "astype", kernel=lambda x: x * np.float64(2)
    ),
    "wrong shape": fault(r"returned the shape \[", "correct the shape function or the kernel", kernel=lambda x: x.T),
    "wrong shape at size 1": fault("returned the shape", "correct the shape", kernel=lambda x: np.squeeze(x)),
    # Kernels on their own.
    "writes to its input": fault("writes to its input x", "work on a copy", kernel=square_in_place, case=ONE),
    "writes and restores": fault("writes to an input", "work on a copy", kernel=write_and_restore),
    "depends on strides": fault(
        "depends on strides", "ascontiguousarray", kernel=lambda x: x.ravel("K").reshape(x.shape)
    ),
    "keeps state": fault("varies between calls", "stateful=True", kernel=lambda x: x + next(calls), case=ONE),
    "reuses its result": fault("same writable memory", "return a new array", kernel=reuse_buffer),
    # Kernels against the reference.
    "rival disagrees": fault("disagrees with the reference", "what the reference does", rival=lambda x: x, case=ONE),
    "rival loses signs": fault("disagrees with", "the reference", rival=lambda x: x * abs(x), case=r"\[-"),
    "rival skips a tail": fault("disagrees with", "the reference", rival=skip_the_tail),
    "rival fails when empty": fault("raises ValueError", "the reference", rival=fail_when_empty, case=EMPTY),
    # Shape functions.
    "too few shapes": fault("must give 2 answers", "one shape per", outputs=["y: T", "z: T"]),
    "right for the sample only": fault("the shape function gives", "correct the shape", shape=lambda c: [2, 3]),
    "rounds the wrong way": fault(
        "the shape function gives",
        "correct",
        kernel=lambda x: x[::2],
        shape=lambda c: [matrix(c)[0] // 2, matrix(c)[1]],
    ),
    "guesses a symbolic dim": fault("unsound for x: float64.*inferred as 3", "any size", shape=shape_for_ints_only),
    "refuses a symbolic dim": fault("raises ShapeError.*x1", "c.require", shape=shape_that_compares_forms),
    "needs a rank": fault(r"raises .* for x: float64\[\.\.\.\]", "with_rank", shape=lambda c: list(c.input("x"))),
    "guesses a rank": fault("unsound", "rank", shape=lambda c: c.input("x") if c.input("x").rank else []),
    "demands too much": fault("is required, but the run succeeds", "0 and 1", shape=shape_that_demands_too_much),
    "broadcasts by max": fault("= 1, but is 0", "0 and 1", kernel=np.add, shape=broadcast_by_max, case=EMPTY, **PAIR),
    "fixes a size that depends on data": fault(
        "returned the shape", "c.new_dim", kernel=np.unique, shape=lambda c: [c.input("x").num_elements()]
    ),
    "bounds a new dim too tightly": fault(
        "inferred to lie in|returned the shape",
        "any size|new_dim",
        kernel=lambda x: x[x > 0],
        shape=lambda c: [c.new_dim("m", min=1)],
    ),
    "infers a wrong value": fault(
        "y is inferred as|as inferred",
        "leave unknown",
        outputs=["y: int64"],
        kernel=lambda x: np.int64(x.shape[0]),
        shape=lambda c: TensorSpec([], value=matrix(c)[1]),
    ),
    # Gradients.
    "lost factor": fault(r"gradient for x\[0,0\] is", "check the formula", gradient=lambda g, x: g * x, case=ONE),
    "wrong sign": fault("finite differences give", "its sign is wrong", gradient=lambda g, x: -2 * g * x, case=ONE),
    "ignores the incoming gradient": fault("finite differences", "incoming gradient", gradient=lambda g, x: 2 * x),
    "off by a thousandth": fault("finite differences", "formula", gradient=lambda g, x: 2.002 * g * x),
    "right for positive inputs only": fault("finite differences", "sign", gradient=lambda g, x: 2 * g * abs(x)),
    "missing for one input": fault(
        r"for z\[0,0\] is None",
        "return a gradient for z",
        kernel=np.add,
        shape=lambda c: c.merge(c.input("x"), c.input("z")),
        gradient=lambda g, x, z: (g, None),
        **PAIR,
    ),
    "not summed after broadcasting": fault(
        "gradient", "axes that were broadcast", kernel=np.add, shape=broadcast, gradient=lambda g, x, z: (g, g), **PAIR
    ),
    "gradient of another dtype": fault(
        "gave float32", "own shape and dtype", gradient=lambda g, x: opreg.cast(2 * g * x, "float32")
    ),
    "gradient in NumPy": fault("cannot be built", "not from NumPy", gradient=lambda g, x: 2 * g * np.asarray(x)),
    "wrong at second order": fault(
        "second-order gradient", "right gradients", gradient=lambda g, x: 2 * g * opreg.stop_gradient(x)
    ),
    "overwrites repeated indices": fault(
        "finite differences",
        "adds up what repeats",
        more=["rows: int64"],
        sample={"rows": np.array([1, 0])},
        kernel=lambda x, rows: x[rows],
        shape=lambda c: c.with_rank(c.input("rows"), 1) + matrix(c)[1:],
        gradient=lambda g, x, rows: (opreg.tensor_scatter_nd_update(opreg.zeros_like(x), rows[:, None], g), None),
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_caught(name):
    parts, sample, problem, fix, case = FAULTS[name]
    declare(**parts)
    with pytest.raises(AssertionError) as caught:
        check_op("Wrong", **sample)
    found = re.fullmatch(r"Wrong: (.*)\n  smallest failing case: (.*)\n  likely fix: (.*)", str(caught.value))
    assert found and re.search(problem, found[1]) and re.search(case, found[2]) and re.search(fix, found[3]), (
        caught.value
    )
    if "=<" not in found[2]:  # The printed case is a call that fails again.
        with pytest.raises(AssertionError):
            eval(found[2], {"check_op": check_op, "np": np})


def test_the_op_without_a_fault_passes():
    declare(gradient=lambda g, x: 2 * g * x, rival=lambda x: x * x)
    report = check_op("Wrong", x=X)
    assert (report.gradient_order, len(report.kernels), report.imprecise, report.doubts) == (2, 2, [], [])


def test_a_sample_that_does_not_run_says_so():
    declare(shape=matrix)
    with pytest.raises(AssertionError, match="the sample does not run: ShapeError: x must have rank 2"):
        check_op("Wrong", x=X[0])


def test_an_op_without_a_kernel():
    opreg.register_op("Bare", ["x: double"], ["y: double"])
    with pytest.raises(AssertionError, match=r'Add one with @opreg.kernel\("Bare"\)'):
        check_op("Bare", x=X)
