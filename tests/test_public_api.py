import inspect

import pytest

import opreg
from tools.public_api import accepts_calls_to, breaks, recorded, surface, unrecorded


def test_programs_keep_working():
    assert breaks(recorded(), surface()) == []


def test_the_record_is_fresh():
    is_fresh = not unrecorded()
    assert is_fresh, "tests/public_api.jsonl is stale: run `make generate`"


def test_every_name_that_the_package_offers_is_listed():
    offered = {name for name, value in vars(opreg).items() if name[0] != "_" and not inspect.ismodule(value)}
    assert offered <= set(opreg.__all__)


@pytest.mark.parametrize(
    "new, is_compatible",
    [
        ("x axis= * name=", True),
        ("x= axis= more= name=", True),
        ("x axis= * name= **rest", True),
        ("x axis * name=", False),
        ("x more= axis= * name=", False),
        ("y axis= * name=", False),
        ("x * axis= name=", False),
        ("x axis= * name= more", False),
        ("x axis=", False),
    ],
)
def test_what_counts_as_a_break(new, is_compatible):
    assert accepts_calls_to(["x", "axis=", "*", "name="], new.split()) == is_compatible
