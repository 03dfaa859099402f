"""What the first release pickled still loads. The stored file maps names to pickles that it made."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import opreg

STORED = pickle.loads((Path(__file__).with_name("stored") / "first_release.pickle").read_bytes())
IDS = [[1, 2], [], [3]]
USES = {
    "rows": (lambda x: (x.to_list(), x.row_splits.dtype.name), ([[[1, 2], []], [[3]]], "int32")),
    "pairs": (lambda x: (x[1].to_list(), x.shape.as_list()), ([[b"b", b"c"], [b"d"]], [2, 2, None])),
    "graph": (lambda graph: graph.run("kept", {"ids": IDS}).to_list(), [[4], [], [6]]),
    "spec": (lambda spec: spec == opreg.RaggedTensorSpec([None, None], "int32"), True),
    "traced": (lambda function: function(opreg.ragged.constant(IDS)).to_list(), [[2], [], [4]]),
    "signed": (lambda function: function(IDS).tolist(), [3, 0, 3]),
    "named": (lambda function: function([[1], [2, 3]]).to_list(), [[1], [2, 3]]),
    "moved": (lambda functions: functions[0](functions[1]([-1, 2], [1, 0])).tolist(), [2, 0]),
}


@pytest.mark.parametrize("name", STORED)
def test_it_loads(name):
    use, expected = USES[name]
    assert use(pickle.loads(STORED[name])) == expected


def test_a_new_process_finds_a_function_whose_module_has_moved():
    program = "import pickle, sys; print(*[f.__name__ for f in pickle.load(sys.stdin.buffer)])"
    root = Path(__file__).parents[2]
    done = subprocess.run(
        [sys.executable, "-c", program], input=STORED["moved"], cwd=root, capture_output=True, check=True
    )
    assert done.stdout.split() == [b"relu", b"gather"]


@pytest.mark.parametrize(
    "module, name",
    [("graph.gradients", "gradients"), ("registry.ops", "register_op"), ("registry.store", "registry_scope")],
)
def test_a_function_of_the_core_is_found_where_it_was(module, name):
    assert pickle.loads(f"copreg.{module}\n{name}\n.".encode()) is getattr(opreg, name)
