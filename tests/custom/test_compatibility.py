import pytest

import opreg
from opreg.errors import FormatError
from opreg.schema.compatibility import breaking_changes
from opreg.testing import check_compatibility


def parse(text):
    """`inputs -> outputs | attrs`, each list separated by semicolons."""
    args, _, attrs = text.partition("|")
    parts = [[spec for spec in part.split(";") if spec.strip()] for part in (*args.split("->"), attrs)]
    return opreg.OpDef.parse("Op", *parts)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x: float -> y: float", "x: float32  # A doc. -> y: float"),
        ("x: float ->", "x: float; bias: float? ->"),
        ("x: float ->", "x: float? ->"),
        ("-> y: float?", "-> y: float"),
        ("x: float -> y: float", "x: T -> y: T | T: {float, double} = DT_FLOAT"),
        ("->", "-> | k: int = 1; cap: float?"),
        ("-> | k: int", "-> | k: int = 1"),
        ("-> | k: int >= 1", "-> | k: int >= 0"),
        ("-> | k: list(int)", "-> | k: list(int) >= 0"),
        ("-> | T: {float}", "-> | T: numbertype"),
        ("-> | mode: {'a'}", "-> | mode: string"),
        ("-> | a: int; b: float = nan", "-> | b: float = nan; a: int"),
        ("-> | t: tensor = { dtype: DT_INT32 int_val: 1 }", "-> | t: tensor = {dtype: DT_INT32, int_val: 1}"),
    ],
)
def test_compatible(old, new):
    assert breaking_changes(parse(old), parse(new)) == []


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("-> | k: int = 1", "->", "the attr k was removed"),
        ("-> | k: int", "-> | k: float", "retyped from int to float"),
        ("-> | k: int", "-> | k: list(int)", "retyped"),
        ("-> | k: int", "-> | k: int >= 0", "minimum rose to 0"),
        ("xs: N * float -> | N: int >= 0", "xs: N * float -> | N: int", "minimum rose to 1"),
        ("-> | T: {float, double}", "-> | T: {float}", "no longer takes double"),
        ("-> | T: type", "-> | T: {float}", "narrowed to float"),
        ("-> | mode: {'a', 'b'}", "-> | mode: {'a', 'c'}", "no longer takes b"),
        ("-> | k: int = 1", "-> | k: int = 2", "changed its default"),
        ("-> | k: int?", "-> | k: int = 0", "changed its default"),
        ("-> | T: type = DT_INT32", "-> | T: type = DT_INT64", "changed its default"),
        ("-> | t: tensor = {dtype: DT_INT32 int_val: 1}", "-> | t: tensor = {dtype: DT_INT32 int_val: 2}", "default"),
        ("-> | k: int = 1", "-> | k: int", "lost its default"),
        ("->", "-> | k: int", "the new attr k has no default"),
        ("x: float ->", "z: float ->", "the input x was removed or renamed"),
        ("x: float; z: float ->", "z: float; x: float ->", "moved from position 0 to 1"),
        ("x: float ->", "x: double ->", "'x: float' became 'x: double'"),
        ("x: float? ->", "x: float ->", "became"),
        ("x: float ->", "x: N * float -> | N: int = 1", "became"),
        ("x: float ->", "x: float; z: float ->", "the new input z is not optional"),
        ("-> y: float", "-> y: T | T: type = DT_DOUBLE", "became"),
        ("x: T -> y: float | T: type = DT_FLOAT", "x: T -> y: T | T: type = DT_FLOAT", "became"),
        ("-> y: float", "-> y: float?", "became"),
        ("-> y: float", "-> y: float; z: float?", "the output z is new"),
    ],
)
def test_breaking(old, new, change):
    assert change in "; ".join(breaking_changes(parse(old), parse(new)))


def test_ceasing_to_be_stateful_breaks():
    pure, stateful = opreg.OpDef.parse("Op"), opreg.OpDef.parse("Op", stateful=True)
    assert breaking_changes(stateful, pure) and not breaking_changes(pure, stateful)


def declare(*attrs, **options):
    opreg.register_op("Op", ["x: float"], ["y: float"], attrs, replace=True, **options)


def test_the_life_of_a_history(tmp_path):
    path = tmp_path / "history.jsonl"
    declare("k: int = 1")
    with pytest.raises(AssertionError, match="does not yet record Op"):
        check_compatibility(path, ["Op"])
    check_compatibility(path, [opreg.raw_ops.Op], update=True)
    check_compatibility(path, "Op")

    declare("k: int = 1", "fast: bool = false")
    check_compatibility(path, ["Op"], update=True)
    before = path.read_text()
    assert len(before.splitlines()) == 2

    declare("k: int = 1")
    with pytest.raises(AssertionError, match="Op: the attr fast was removed"):
        check_compatibility(path, ["Op"], update=True)
    assert path.read_text() == before

    declare("k: int = 1", "fast: bool = false")
    declare("k: float", version=2)
    check_compatibility(path, ["Op"], update=True)
    assert len(path.read_text().splitlines()) == 3


def test_removing_an_op_or_a_version_breaks(tmp_path):
    path = tmp_path / "history.jsonl"
    with opreg.registry_scope():
        declare()
        check_compatibility(path, ["Op"], update=True)
    with pytest.raises(AssertionError, match="Op: the op was removed"):
        check_compatibility(path, [])
    declare(version=2)
    with pytest.raises(AssertionError, match="version 1 was removed"):
        check_compatibility(path, ["Op"])


@pytest.mark.parametrize("line", ["<<<<<<< HEAD", "[]", '{"name": "Op", "inputs": ["x"]}', '{"op": "Op"}'])
def test_a_damaged_history_names_the_line(tmp_path, line):
    (tmp_path / "h").write_text(f"\n{line}\n")
    with pytest.raises(FormatError, match="h:2 is not"):
        check_compatibility(tmp_path / "h", [])
