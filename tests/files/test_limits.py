"""Past a limit, input is refused or widened quickly, under caps on memory and CPU time."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import opreg

if sys.platform != "linux":
    pytest.skip("the caps need Linux", allow_module_level=True)

from files import capped_cases


def test_each_limit(tmp_path):
    env = os.environ | {"PYTHONPATH": str(Path(opreg.__file__).parents[1]), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, capped_cases.__file__], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    outcomes = dict(map(json.loads, done.stdout.splitlines()))
    missed = {
        name: outcomes.get(name, "crashed, or hit a cap")
        for name, (_, pattern) in capped_cases.CASES.items()
        if not re.search(pattern, outcomes.get(name, ""))
    }
    assert missed == {}, done.stderr


def test_a_large_fill_that_inference_skips_is_still_checked_in_a_run():
    with opreg.Graph() as g:
        y = opreg.reshape(opreg.placeholder("float32", [1], "x"), opreg.constant(1, shape=[200_000]))
    with pytest.raises(opreg.errors.ShapeError, match="rank 200000 is above the limit"):
        g.run(y, {"x": [1.0]})


def test_a_node_takes_no_list_past_the_limit():
    with opreg.Graph():
        x = opreg.placeholder("float32", [1])
        with pytest.raises(opreg.errors.InvalidArgumentError, match="100001 tensors, above the limit"):
            opreg.raw_ops.AddN([x] * (opreg.limits.MAX_LIST_LENGTH + 1))
