"""Replays what TensorFlow computed and inferred, from the recordings beside the checkout."""

import importlib

import pytest


@pytest.mark.parametrize("suite", ["opdefs", "ops", "shapes", "api", "gradients", "graphs"])
def test_conformance(suite, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "conformance")
    replay = importlib.import_module("replay")
    results = list(replay.replay(replay.load_impl(), suite))
    failures = [str(result) for result in results if result.failure]
    assert results and not failures, f"{len(failures)} failures:\n" + "\n".join(failures[:5])
