"""The files that `make generate` writes are up to date, and no op breaks its history."""

import ast
import inspect

import pytest

import opreg
from tools import public_api
from tools.api_reference import docstring, is_described
from tools.generate import FILES, HISTORY, ROOT, built_in_ops, stub


@pytest.mark.parametrize("path", FILES)
def test_file_is_fresh(path):
    is_fresh = (ROOT / path).read_text("utf-8") == FILES[path]()
    assert is_fresh, f"{path} is stale: run `make generate`"


def test_ops_keep_to_their_history():
    """`make generate` records new ops, and changes that break nothing."""
    opreg.testing.check_compatibility(HISTORY, built_in_ops())


def test_the_stub_has_the_real_parameters():
    stubs = {node.name: node.args for node in ast.parse(stub()).body if isinstance(node, ast.FunctionDef)}
    for name in built_in_ops():
        real = inspect.signature(getattr(opreg.raw_ops, name)).parameters
        assert [arg.arg for arg in stubs[name].args + stubs[name].kwonlyargs] == list(real)


def test_every_public_name_is_in_the_reference_with_a_docstring():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    names = dict(public_api.members("opreg", opreg))
    assert [name for name in names if f"# {name}\n" not in page and f"`{name}`" not in page] == []
    assert [name for name, value in names.items() if is_described(value) and not docstring(value)] == []
