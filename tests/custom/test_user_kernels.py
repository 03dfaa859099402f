"""Kernels that users supply: the examples, and the errors for those that break their op's contract."""

import os
import runpy
import shlex
import shutil
import subprocess
import traceback
from pathlib import Path

import numpy as np
import pytest

import opreg
from opreg.errors import KernelError, OpError

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "kernels"


def kernels_in_plan(op, *inputs):
    return opreg.explain(opreg.function(getattr(opreg.raw_ops, op)), *inputs)


def test_numba_example(capsys):
    pytest.importorskip("numba", reason="Numba is not installed, or has no release for this Python")
    runpy.run_path(EXAMPLES / "numba_kernel.py")
    assert "kernel: numba_softplus" in capsys.readouterr().out
    assert "numba_softplus" in kernels_in_plan("Softplus", np.ones(2, "float32"))
    assert "numba_softplus" not in kernels_in_plan("Softplus", np.ones(2, "float64"))
    np.testing.assert_allclose(opreg.nn.softplus([0.0, 100.0]), [np.log(2), 100], 1e-6)


def test_ctypes_example(capsys):
    compiler = shlex.split(os.environ.get("CC", "cc"))
    if not shutil.which(compiler[0]) or subprocess.run([*compiler, "--version"], capture_output=True).returncode:
        pytest.skip("there is no C compiler")
    runpy.run_path(EXAMPLES / "ctypes_kernel.py")
    assert "kernel: c_square" in capsys.readouterr().out
    assert "c_square" in kernels_in_plan("Square", np.ones(2, "float64"))
    assert "c_square" not in kernels_in_plan("Square", np.ones(2, "float32"))
    assert opreg.square(np.arange(5.0)[::-2]).tolist() == [16, 4, 0]


def test_device_example(capsys):
    with runpy.run_path(EXAMPLES / "device_kernel.py")["pool"]:
        assert "kernel: pooled_matmul" in capsys.readouterr().out
        x = np.array([[1.0, 2], [3, 4]])
        assert "pooled_matmul" not in kernels_in_plan("MatMul", x, x)
        with opreg.use_kernels(device="POOL"):
            assert "pooled_matmul" in kernels_in_plan("MatMul", x, x)
            assert opreg.matmul(x, x).tolist() == [[7, 10], [15, 22]]


def eagerly(x):
    return opreg.exp(x)


def in_a_plan(x):
    with opreg.Graph() as g:
        fed = opreg.placeholder(x.dtype, "[n]")
        return g.run(opreg.reduce_sum(opreg.exp(fed)), {fed: x})


def on_a_constant(x):
    with opreg.Graph() as g:
        return g.run(opreg.size(opreg.exp(x)))


def in_a_function(x):
    return opreg.function(opreg.exp)(x)


WAYS = pytest.mark.parametrize("run", [eagerly, in_a_plan, on_a_constant, in_a_function])


@WAYS
@pytest.mark.parametrize(
    ("spoil", "found"),
    [(np.float64, r"float64\[3\]"), (np.diff, r"float32\[2\]"), (np.atleast_2d, r"float32\[1,3\]"), (print, "None")],
)
def test_a_wrong_result_names_the_kernel_and_its_file(run, spoil, found):
    x = np.ones(3, "float32")
    run(x)  # The choice of kernel is cached by now.

    @opreg.kernel("Exp")
    def sloppy_exp(x):
        return spoil(np.exp(x))

    with pytest.raises(KernelError, match=rf"Exp.*: the kernel sloppy_exp .* at .*test_user_kernels\.py:\d+ .*{found}"):
        run(x)


@WAYS
def test_an_error_in_a_kernel_keeps_its_traceback(run):
    @opreg.kernel("Exp")
    def failing_exp(x):
        return x.reshape(7)

    with pytest.raises(OpError, match="cannot reshape") as caught:
        run(np.ones(3, "float32"))
    assert "in failing_exp" in "".join(traceback.format_exception(caught.value))


X = np.ones((2, 2), "float32")


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda: opreg.raw_ops.GatherND, "GatherNd"),
        (lambda: opreg.get_op("Matmull"), "MatMul"),
        (lambda: opreg.kernel("Sofplus")(np.exp), "Softplus"),
        (lambda: opreg.gradient("Sofplus")(np.exp), "Softplus"),
        (lambda: opreg.testing.check_op("Sofplus"), "Softplus"),
        (lambda: opreg.raw_ops.GatherNd(param=X, indices=[0]), "params"),
        (lambda: opreg.infer_op("GatherNd", {"params": X, "indexes": [0]}), "indices"),
        (lambda: opreg.testing.check_op("GatherNd", params=X, indice=[0]), "indices"),
        (lambda: opreg.raw_ops.MatMul(X, X, transpos_a=True), "transpose_a"),
        (lambda: opreg.infer_op("MatMul", {"a": X, "b": X}, {"transposeb": True}), "transpose_b"),
        (lambda: opreg.kernel("MatMul")(lambda a, b, *, traspose_a: a), "transpose_a"),
        (lambda: opreg.raw_ops.MirrorPad(X, [[0, 0]] * 2, mode="reflect"), "REFLECT"),
    ],
)
def test_did_you_mean(call, meant):
    with pytest.raises(OpError, match=f"did you mean '{meant}'"):
        call()
