"""The mutation suite: which realistic bugs `check_op` finds, and that it passes the same ops written rightly."""

import pytest
from mutants import MUTANTS, verdict

pytestmark = pytest.mark.heavy

# Each stays in the suite, and in the figure that docs/custom-ops.md gives.
NOT_CAUGHT = {
    "logsumexp with nothing to compare with": "doubted",
    "variance with nothing to compare with": "doubted",
    "reduceat with nothing to compare with": "doubted",
    "counts positions in int16": "missed",
    "a cost with nothing to compare with": "missed",
}


@pytest.mark.parametrize("name", MUTANTS)
def test_the_bug_is_found(name):
    if "exports" in name:
        pytest.importorskip("onnxruntime")
    assert verdict(MUTANTS[name]) == NOT_CAUGHT.get(name, "caught")


@pytest.mark.parametrize("name", MUTANTS)
def test_the_right_op_passes(name):
    mutant = MUTANTS[name]
    assert mutant.check(mutant.right).cases
