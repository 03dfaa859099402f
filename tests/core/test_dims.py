import itertools
import operator
import pickle
import random

import pytest

import opreg
from opreg.errors import FormatError, ShapeError
from opreg.printable import printable
from opreg.shapes import (
    Dim,
    Shape,
    all_of,
    any_of,
    bounds,
    dim_max,
    dim_min,
    evaluate,
    negate,
    parse_condition,
    parse_dim,
    prove,
    substitute,
)
from opreg.shapes.algebra import broadcast_size
from opreg.shapes.atoms import DATA, make_symbol
from opreg.shapes.dim import of_atom
from opreg.shapes.facts import NO_FACTS
from opreg.shapes.refuting import first_impossible, refute
from opreg.shapes.requirements import Requirement, Solver
from opreg.shapes.simplifying import simplify_dim

A, B = Dim.symbol("a"), Dim.symbol("b")
SYMBOLS = {
    "a": A,
    "b": B,
    "c": Dim.symbol("c", min=1, max=5),
    "d": of_atom(make_symbol("d", DATA, limit=A * B)),
    "s": of_atom(make_symbol("s", DATA, low=-float("inf"))),
}
POINTS = [
    dict(zip(SYMBOLS, point, strict=True))
    for point in itertools.product([0, 1, 2, 3, 8, 17], [0, 1, 2, 5, 12], [1, 2, 5], [0, 1, 6], [-4, 0, 3])
    if point[3] <= point[0] * point[1]
]
ARITHMETIC = [(f, f) for f in (operator.add, operator.sub, operator.add, operator.mul, operator.floordiv, operator.mod)]
ARITHMETIC += [(dim_min, min), (dim_max, max)]
COMPARISONS = [operator.le, operator.lt, operator.ge, operator.gt, operator.eq, operator.eq, operator.ne]


def random_dim(rng, depth, names="aaabbcds"):
    """A dim, and the same computation on plain integers."""
    if depth == 0 or rng.random() < 0.15:
        if rng.random() < 0.4:
            number = rng.choice([-3, -1, 0, 1, 1, 2, 2, 3, 4, 8])
            return number, lambda _: number
        name = rng.choice(names)
        return SYMBOLS[name], lambda point: point[name]
    (x, f), (y, g) = random_dim(rng, depth - 1, names), random_dim(rng, rng.randrange(depth), names)
    on_dims, on_ints = rng.choice(ARITHMETIC)
    try:
        return on_dims(x, y), lambda point: on_ints(f(point), g(point))
    except ZeroDivisionError:
        return x, f


def random_condition(rng, depth=2, names="aaabbcds"):
    if depth and rng.random() < 0.3:
        (p, f), (q, g) = random_condition(rng, depth - 1, names), random_condition(rng, depth - 1, names)
        join, on_bools = rng.choice(
            [(all_of, all), (any_of, any), (lambda p, q: all_of(p, negate(q)), lambda x: x[0] and not x[1])]
        )
        return join(p, q), lambda point: on_bools([f(point), g(point)])
    (x, f), (y, g), compare = (
        random_dim(rng, 2, names),
        random_dim(rng, rng.randrange(3), names),
        rng.choice(COMPARISONS),
    )
    return all_of(compare(x, y)), lambda point: compare(f(point), g(point))


def defined_at(function, points):
    for point in points:
        try:
            yield point, function(point)
        except ZeroDivisionError:
            continue


@pytest.mark.parametrize("seed", range(8))
def test_algebra_agrees_with_integers(seed):
    rng = random.Random(seed)
    for _ in range(150):
        dim, function = random_dim(rng, 4)
        (low, high), text = bounds(dim), compile(str(dim), "dim", "eval")
        for point, expected in defined_at(function, rng.sample(POINTS, 20)):
            assert evaluate(dim, point) == eval(text, dict(point)) == expected, (dim, point)
            assert low <= expected <= high, (dim, point)
        for point, expected in defined_at(function, rng.sample(POINTS, 2)):
            assert evaluate(substitute(dim, {"a": point["a"]}), point) == expected, (dim, point)
            assert evaluate(parse_dim(f"({dim})", SYMBOLS.get), point) == expected


@pytest.mark.parametrize("seed", range(8))
def test_no_proof_is_false(seed):
    rng, proofs = random.Random(seed), 0
    for _ in range(150):
        truth, function = random_condition(rng)
        proofs += prove(truth) is not None
        text = compile(str(truth), "condition", "eval")
        for point, expected in defined_at(function, rng.sample(POINTS, 40)):
            assert (truth if isinstance(truth, bool) else truth.holds(point)) == expected, (truth, point)
            assert eval(text, dict(point)) == expected, (truth, point)
    assert proofs > 20


@pytest.mark.parametrize("seed", [0, 1, 2, 57])
def test_the_solver_never_invents_a_contradiction(seed):
    rng, contradictions = random.Random(seed), 0
    for _ in range(60):
        solver, points = Solver(), rng.sample(POINTS, 150)
        for _ in range(4):
            truth, function = random_condition(rng, 1, "aabbc")
            verdict, values = solver.reduce(truth)[0], list(defined_at(function, points))
            assert not isinstance(verdict, bool) or all(holds == verdict for _, holds in values), truth
            points = [point for point, holds in values if holds]
            if solver.add(truth) is not None:
                assert not points, truth
                contradictions += 1
                break
            assert not points or refute(solver) is None, truth
    assert contradictions > 5


def random_periodic(rng, depth=2):
    """A dim that is linear in `a` and its floor divisions, and the same on integers."""
    if depth == 0 or rng.random() < 0.2:
        return A, lambda a: a
    (x, f), (y, g) = random_periodic(rng, depth - 1), random_periodic(rng, depth - 1)
    offset, divisor, j, k = (
        rng.randrange(4),
        rng.choice([2, 2, 3, 4]),
        rng.choice([1, 2, 4]),
        rng.choice([-1, -1, 0, 1]),
    )
    return j * ((x + offset) // divisor) + k * y, lambda a: j * ((f(a) + offset) // divisor) + k * g(a)


@pytest.mark.parametrize("seed", range(4))
def test_periodic_conditions_are_exact_and_solved_soundly(seed):
    rng, narrowed = random.Random(seed), 0
    for _ in range(40):
        solver, sizes = Solver(), range(150)
        for _ in range(3):
            (dim, function), compare, number = random_periodic(rng), rng.choice(COMPARISONS), rng.choice([0, 0, 1, 3])
            truth, shorter = all_of(compare(dim, number)), simplify_dim(dim, NO_FACTS)
            for a in range(0, 150, 7):
                assert evaluate(shorter, {"a": a}) == function(a)
                assert eval(str(truth), {"a": a}) == compare(function(a), number), (dim, number, truth)
            sizes = [a for a in sizes if compare(function(a), number)]
            if solver.add(truth) is not None:
                assert not sizes, truth
                break
            if not isinstance(truth, bool):
                narrowed += 1
                assert all(solver.strengthen(truth).holds({"a": a}) for a in sizes), truth
    assert narrowed > 20


@pytest.mark.parametrize("seed", range(4))
def test_facts_decide_nothing_falsely(seed):
    rng, decided = random.Random(seed), 0
    for _ in range(80):
        (fact, holds), (truth, function) = random_condition(rng, 0, "aabbc"), random_condition(rng, 1, "aabbc")
        facts, (dim, size) = NO_FACTS.given([fact]), random_dim(rng, 3, "aabbc")
        points = [point for point, is_met in defined_at(holds, rng.sample(POINTS, 30)) if is_met]
        reduced, nonempty, shorter = facts.reduce(truth), facts.reduce(truth, nonempty=True), simplify_dim(dim, facts)
        decided += isinstance(nonempty, bool) and not isinstance(truth, bool)
        for point, expected in defined_at(function, points):
            for claim in [reduced, nonempty][: 2 if point["a"] and point["b"] else 1]:
                assert (claim if isinstance(claim, bool) else claim.holds(point)) == expected, (fact, truth, point)
        for point, expected in defined_at(size, points):
            assert evaluate(shorter, point) == expected, (fact, dim, point)
    assert decided > 2


@pytest.mark.parametrize(
    "texts, culprit",
    [
        (["b >= 1", "a == 1 or a == 32", "a >= 1", "198//a == 2", "b >= 3"], 3),
        (["a == 1 or a == 4", "b == 1 or b == 6", "a*b == 5"], 2),
        (["(a//16)*(b//16) == 31", "128//((a//16)*(b//16) + 1) == 5"], 1),
        (["a % 4 == 0", "(a//2) % 2 == 1"], 1),
        (["a == 1 or a == 4", "b == 1 or b == 6", "a*b == 24"], None),
    ],
)
def test_contradictions_that_take_cases(texts, culprit):
    requirements = [Requirement(parse_condition(text, SYMBOLS.get), text) for text in texts]
    solver = Solver()
    found = next(((r, clash) for r in requirements if (clash := solver.add(r.condition, r)) is not None), None)
    found = found or first_impossible(Solver(), requirements)
    assert (found and requirements.index(found[0])) == culprit


def test_the_solver_names_both_sides():
    solver = Solver()
    first, second, third = (Requirement(all_of(c), node) for c, node in ((A == B, "x"), (B <= 4, "y"), (A >= 9, "z")))
    assert solver.add(first.condition, first) is solver.add(second.condition, second) is None
    assert solver.add(third.condition, third) == {first, second}


@pytest.mark.parametrize(
    "text, simplified",
    [
        ("n + (8 - n % 8) % 8", "8*((n + 7)//8)"),
        ("((n - 1)//2 + 1 - 1)//2 + 1", "(n + 3)//4"),
        ("seq*batch*64 // (batch*seq)", "64"),
        ("(past + seq)*(n + 1) // (n + 1)", "past + seq"),
        ("min(n, n + 1)", "n"),
        ("max(n - 1, n, 0)", "n"),
        ("(4*n + 2) % 4", "2"),
    ],
)
def test_canonical_forms(text, simplified):
    assert str(parse_dim(text)) == simplified


@pytest.mark.parametrize(
    "text, simplified",
    [
        ("min(seq, 512) == seq or seq == 1", "seq <= 512"),
        ("n//5 - 1 >= 1", "n >= 10"),
        ("n - min(n, 1) == max(n - 1, 0)", "True"),
        ("2*n == 7", "False"),
        ("n % 8 == 0", "n % 8 == 0"),
        ("n*m >= 0", "True"),
        ("2*((n + 1)//2) == n", "n % 2 == 0"),
        ("n//4 - n//8 == (n + 4)//8", "True"),
        ("(n - n//2)*m == ((n + 1)//2)*m", "True"),
        ("n - n//4 >= 7", "n >= 9"),
        ("198//n == 2", "n >= 67 and n <= 99"),
    ],
)
def test_conditions_simplify(text, simplified):
    assert str(parse_condition(text)) == simplified


def test_broadcasting_zero_with_one_gives_zero():
    for a, b, expected in [(0, 1, 0), (1, 0, 0), (1, 5, 5), (5, 5, 5), (0, 0, 0)]:
        dim = broadcast_size(A, B)
        assert evaluate(dim, {"a": a, "b": b}) == eval(str(dim), {"a": a, "b": b}) == expected


def test_equality_compares_forms_and_an_undecided_order_is_an_error():
    assert A + B == B + A and A != B and prove(A == B) is None
    with pytest.raises(ShapeError, match="not known until"):
        bool(A > 3)


def test_a_huge_expression_widens_to_a_bounded_unknown():
    dim = SYMBOLS["c"]
    for _ in range(12):
        dim = dim_min(dim * dim + A, 99)
    assert str(dim) == "?" and bounds(dim)[1] == 99


@pytest.mark.parametrize("text", ["[b,?,3]", "(b, None, 3)", " [ b ,\t-1, 3, ] ", "b,?,3", "\ufeff[b,?,3]\r\n"])
def test_shapes_as_people_type_them(text):
    shape = Shape.parse(text)
    assert str(shape) == "[b,?,3]" and shape.as_list() == [None, None, 3]
    assert shape == pickle.loads(pickle.dumps(shape)) == ["b", None, 3]


@pytest.mark.parametrize("text", ["[a,,b]", "[a", "[2.5]", "[a/2]", "[f(a)]", "", "[1//0]", "[a b]"])
def test_bad_shapes(text):
    with pytest.raises(FormatError):
        Shape.parse(text)


def test_an_unknown_rank_is_absorbed():
    shape = Shape.parse("?")
    assert ([2] + shape[1:] + [3]).rank is None and str(shape[0]) == "?"
    assert str(shape.merge_with("[n,3]").merge_with([2, None])) == "[2,3]"
    assert not Shape.parse("[n + 1]").is_compatible_with([0])


def test_a_chain_of_bounds_is_blamed_on_its_last_link():
    solver, n = Solver(), Dim.symbol("n")
    links = [Requirement(n >= bound, f"node{bound}") for bound in range(1, 300)]
    assert [solver.add(link.condition, link) for link in links] == [None] * len(links)
    clash = solver.add(n <= 100)
    assert links[-1] in clash and len(clash) <= 4


@pytest.mark.parametrize(
    "text", ["broadcast(a, b)", "2*broadcast(a, b) + 1", "broadcast(a + 1, c, max(b, 3)//2 - 1)", "broadcast(a, b)//2"]
)
def test_a_broadcast_is_named_for_people_and_spelt_out_for_python(text):
    dim = parse_dim(text)
    assert parse_dim(printable(str(dim))) == dim and "*min(" not in printable(str(dim))
    for sizes in ({"a": 0, "b": 1, "c": 1}, {"a": 1, "b": 6, "c": 2}):
        assert eval(str(dim), {}, sizes) == evaluate(dim, sizes)


def test_errors_and_findings_name_a_broadcast():
    with opreg.Graph() as graph:
        total = opreg.placeholder("float32", "[a]") + opreg.placeholder("float32", "[b]")
        with pytest.raises(ShapeError, match=r"(?s)\[broadcast\(a, b\)\].*float32\[broadcast\(a, b\)\]"):
            opreg.transpose(total, [1, 0])
        opreg.reshape(total, [-1, 2])
    assert "requires broadcast(a, b) % 2 == 0" in opreg.check(graph)[-1].message


def test_shapes_have_the_methods_of_tensorflows():
    shape = Shape("[n,3]")
    assert shape.concatenate([4]) == "[n,3,4]" and Shape(None).with_rank(2) == "[?,?]"
    assert shape.with_rank(2) is shape.with_rank_at_least(1) is shape.with_rank_at_most(2) is shape
    assert [shape.most_specific_compatible_shape(other) for other in ("[n,4]", "[3]")] == ["[n,?]", "?"]
    refusals = {"with_rank": 3, "with_rank_at_least": 3, "with_rank_at_most": 1, "assert_has_rank": 0}
    for method, argument in (refusals | {"assert_same_rank": [1], "assert_is_compatible_with": [2, 4]}).items():
        getattr(Shape(None), method)(argument)
        with pytest.raises(ValueError, match=r"\[n,3\]"):
            getattr(shape, method)(argument)
    with pytest.raises(ValueError, match="not fully defined"):
        shape.assert_is_fully_defined()


def test_a_spec_without_a_dtype_is_float32_only_in_a_signature():
    spec = opreg.TensorSpec([None], name="weights")
    (placeholder,) = opreg.function(lambda x: x, input_signature=[spec]).get_graph().inputs
    assert (spec.dtype, placeholder.dtype, placeholder.name) == (None, "float32", "weights")


AXIS, TABLE = opreg.TensorSpec([], "int32"), opreg.TensorSpec([3, 8], "float32")


@pytest.mark.parametrize(
    "op, inputs, attrs",
    [
        ("SplitV", {"value": TABLE, "size_splits": [4, 1], "split_dim": AXIS}, {"num_split": 2}),
        ("SplitV", {"value": TABLE, "size_splits": [9, -1], "split_dim": AXIS}, {"num_split": 2}),
        ("Split", {"value": TABLE, "split_dim": AXIS}, {"num_split": 5}),
        ("ConcatV2", {"values": [TABLE, opreg.TensorSpec([4, 7], "float32")], "axis": AXIS}, {}),
    ],
)
def test_sizes_that_fit_no_axis_are_an_error(op, inputs, attrs):
    with pytest.raises(ShapeError, match="axis"):
        opreg.infer_op(op, inputs, attrs)
