"""Pickles, in processes that have and that lack a custom op; and the Dask example."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opreg

ROOT = Path(__file__).parents[2]
MODULE = """
import opreg
opreg.register_op("Triple", ["x: T"], ["y: T"], ["T: type"], shape="[...] -> [...]")
opreg.kernel("Triple")(lambda x: 3 * x)

@opreg.function
def tripled(rows):
    return opreg.ragged.map_flat_values(opreg.raw_ops.Triple, rows)
"""
SEND = """
import pickle, opreg, my_ops
with opreg.Graph() as graph:
    output = my_ops.tripled(opreg.placeholder("int32", "[n,(items)]", "rows"))
open("graph", "wb").write(pickle.dumps((graph, output, opreg.ragged.constant([[1], [], [2, 3]]))))
open("function", "wb").write(pickle.dumps(my_ops.tripled))
"""
RECEIVE = """
import pickle
graph, output, rows = pickle.load(open("graph", "rb"))
print(graph.run(output, {"rows": rows}).to_list(), output.shape)
"""


def python(*arguments, cwd):
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(cwd)])}
    return subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, text=True, timeout=300)


def test_custom_ops_reach_a_worker_by_name(tmp_path):
    (tmp_path / "my_ops.py").write_text(MODULE)
    assert python("-c", SEND, cwd=tmp_path).stderr == ""
    assert b"lambda" not in (tmp_path / "graph").read_bytes()
    assert "the op 'Triple', which is not registered" in python("-c", RECEIVE, cwd=tmp_path).stderr
    # Unpickling the function imports its module, which registers the op.
    program = f"import pickle; f = pickle.load(open('function', 'rb')){RECEIVE}print(f(rows).to_list())"
    assert python("-c", program, cwd=tmp_path).stdout == "[[3], [], [6, 9]] [n,(items)]\n[[3], [], [6, 9]]\n"


@pytest.mark.parametrize("name", opreg.errors.__all__)
def test_errors_pickle(name):
    error = opreg.errors.locate(getattr(opreg.errors, name)("the fact"), "Op", "node", "x: int32[2]", "file.py:3")
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.node) == (type(error), str(error), "node")


@pytest.mark.parametrize("name", opreg.errors.__all__)
def test_errors_survive_the_pickler_that_dask_installs(name):
    support = pytest.importorskip("tblib.pickling_support")
    error = opreg.errors.locate(getattr(opreg.errors, name)("the fact"), "Op", "node", "x: int32[2]", "file.py:3")
    rebuild, arguments, *state = support.pickle_exception(error)
    copy = rebuild(*arguments)
    for attributes in state:
        copy.__setstate__(attributes)
    assert type(copy) is type(error) and str(copy) == str(error) and "Op 'node': the fact" in str(copy)


def test_slices_op_functions_and_gradient_functions_pickle():
    with opreg.registry_scope():
        opreg.register_op("Mine", ["x: float"], ["y: float"], inherit_onnx="Abs")
        for function in (opreg.raw_ops.Mine, opreg.raw_ops.GatherV2, opreg.gather):
            assert pickle.loads(pickle.dumps(function)) is function
    slices = pickle.loads(pickle.dumps(opreg.grad(opreg.gather)))(np.ones(3), np.array([2, 2]))
    assert opreg.convert_to_tensor(pickle.loads(pickle.dumps(slices))).tolist() == [0, 0, 2]


def test_the_dask_example_agrees_with_one_process(tmp_path):
    pytest.importorskip("distributed")
    done = python(ROOT / "examples" / "parquet_on_dask.py", cwd=tmp_path)
    assert "20000 documents from 8 files; equal to the result of one process: True" in done.stdout, done.stderr
    assert "100% Completed" in done.stdout
