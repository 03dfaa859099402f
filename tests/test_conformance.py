"""Replays what TensorFlow computed and inferred, from the recordings beside the checkout."""

import importlib

import pytest

# Recorded as errors, although TensorFlow runs such inputs: its inference takes an unknown axis for the last one.
# `test_split_along_an_unknown_axis_may_cut_any` has the run.
WRONGLY_RECORDED = {"shapes/SplitV/33"}


@pytest.mark.parametrize("suite", ["opdefs", "ops", "shapes", "api", "gradients", "graphs"])
def test_conformance(suite, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "conformance")
    replay = importlib.import_module("replay")
    results = list(replay.replay(replay.load_impl(), suite))
    failures = [str(result) for result in results if result.failure and result.case["id"] not in WRONGLY_RECORDED]
    assert results and not failures, f"{len(failures)} failures:\n" + "\n".join(failures[:5])
