"""The gate on small models: each rule fails what it should and nothing else, and its examples really go wrong."""

import numpy as np
import onnx
import onnx.parser
import pytest

import opreg
from opreg.analysis.examples import find_sizes
from opreg.shapes import parse_condition

TABLE = "c = ConstantOfShape(size)"
SQUEEZE_IF_ONE = """
    sizes = Shape(x)
    size = Gather(sizes, one)
    is_one = Equal(size, one)"""
POSITIONS = """
    both = Concat<axis=1>(past, x)
    masked = Mul(both, mask)
    length = Shape<start=1>(both)
    table = ConstantOfShape(size)
    rows = Slice(table, zero, length)
    y = Add(masked, rows)"""
DECODER = f"""(float[batch,seq] x, float[batch,past_len] past, float[batch,total] mask) => (float[batch,total] y)
    <int64[1] size={{64}}, int64[1] zero={{0}}> {{ {POSITIONS} }}"""
BY_DATA = "sum = ReduceSum<keepdims=0>(x) \n test = Greater(sum, zero)"


def branches(then, otherwise, test="flag", result="y"):
    return (
        f"{result} = If({test}) <then_branch = t () => (a) {{ {then} }}, else_branch = e () => (b) {{ {otherwise} }}>"
    )


# Each with the rules that fail it, and words from the first error.
BROKEN = {
    "baked table": (
        f"(float[batch,seq] x) => (y) <int64[1] size={{16}}> {{ {TABLE} \n y = Add(x, c) }}",
        "pinned-dim",
        "seq is declared dynamic, but only 1 and 16 work",
    ),
    "baked batch": (
        "(float[batch,4] x) => (y) <int64[3] target={1,2,2}> { y = Reshape(x, target) }",
        "pinned-dim",
        "tracing baked the size 1 into the constant 'target'",
    ),
    "a large size": (
        "(float[batch,seq] x, float[100003,2] w) => (y) { y = MatMul(x, w) }",
        "pinned-dim",
        "only 100003 works",
    ),
    "unnamed dim": ("(float[?,?] x, float[3,2] w) => (y) { y = MatMul(x, w) }", "pinned-dim", "x.shape[1] is declared"),
    "pooled length": (
        """(float[batch,1,length] x, float[25,2] w) => (y) {
            pooled = MaxPool<kernel_shape=[4], strides=[4]>(x) \n y = MatMul(pooled, w) }""",
        "pinned-dim",
        "length//4 must be 25",
    ),
    "flattened image": (
        """(float[batch,1,h,w] x, float[196,2] m) => (y) {
            pooled = MaxPool<kernel_shape=[16,16], strides=[16,16]>(x)
            flat = Flatten(pooled) \n y = MatMul(flat, m) }""",
        "pinned-dim",
        "(h//16)*(w//16) must be 196",
    ),
    "fixed total": (
        """(float[seq] x, float[past_len] past, float[16,2] w) => (y) {
            both = Concat<axis=0>(past, x) \n y = MatMul(both, w) }""",
        "pinned-dim",
        "past_len + seq must be 16",
    ),
    "square only": ("(float[h,w] x) => (y) { y = MatMul(x, x) }", "pinned-dim", "h and w are declared as two sizes"),
    "square after pooling": (
        """(float[1,1,h,w] x) => (y) { pooled = MaxPool<kernel_shape=[5,5], strides=[4,4]>(x)
            t = Transpose<perm=[0,1,3,2]>(pooled) \n y = Add(pooled, t) }""",
        "pinned-dim",
        "h and w are declared as two sizes, but (h + 3)//4 - 1 and (w + 3)//4 - 1 must be equal",
    ),
    "batch against a pooled side": (
        """(float[b,1,w] x) => (y) { pooled = MaxPool<kernel_shape=[4], strides=[4]>(x)
            t = Transpose(pooled) \n y = Add(pooled, t) }""",
        "pinned-dim",
        "w//4 and b must be equal, unless one is 1",
    ),
    "one dim or the other": (
        """(float[b,s] x) => (y) <int64[1] flat={-1}> {
            all = Reshape(x, flat) \n rows = ReduceMax<axes=[1], keepdims=0>(x) \n y = Add(all, rows) }""",
        "pinned-dim",
        "b and s are declared dynamic, but one of them must be 1",
    ),
    "equal through another input": (
        "(float[h,w] x, float[n,n] z) => (y) { left = MatMul(z, x) \n y = MatMul(left, z) }",
        "pinned-dim",
        "must be equal",
    ),
    "transposed mask": ("(float[b,s] x) => (y) { t = Transpose(x) \n y = Add(x, t) }", "pinned-dim", "unless one is 1"),
    "pinned behind a flag": (
        f"(float[n,k] x, bool flag, float[4,4] w) => (y) {{ {branches('a = MatMul(x, w)', 'b = Relu(x)')} }}",
        "pinned-dim",
        "with flag=true, k is declared dynamic, but only 4 works: in the body, onnx::MatMul 'a'",
    ),
    "pinned behind a size": (
        f"""(float[n,k] x, float[4,4] w) => (y) <int64 one={{1}}> {{
            sizes = Shape(x) \n size = Gather(sizes, one)
            three = Constant<value_int=3>() \n big = Greater(size, three)
            {branches("a = MatMul(x, w)", "b = Relu(x)", "big")} }}""",
        "pinned-dim",
        "in the then_branch of 'y', k is declared dynamic, but only 4 works",
    ),
    "pinned in a loop": (
        """(float[n,k] x, float[4,4] w) => (y) <int64 trips={3}, bool go={1}> {
            y = Loop(trips, go, x) <body = b (int64 i, bool on, v) => (bool more, next) {
                more = Identity(on) \n next = MatMul(v, w) }> }""",
        "pinned-dim",
        "in the body, onnx::MatMul 'next'",
    ),
    "dead behind a flag": (
        f"(float[n,3] x, bool flag, float[4,3] w) => (y) {{ {branches('a = Relu(x)', 'b = MatMul(x, w)')} }}",
        "dead-branch",
        "the else_branch of 'y' fails whenever it runs",
    ),
    "dead behind a size": (
        f"""(float[n,k,3] x, float[4,3] w) => (y) <int64 one={{1}}> {{ {SQUEEZE_IF_ONE}
            {branches("a = MatMul(x, w)", "b = Relu(x)", "is_one")} }}""",
        "dead-branch",
        "the then_branch of 'y' fails whenever it runs",
    ),
    "a branch that its reader refuses": (
        f"""(float[n,3] x, bool flag, float[3,2] w) => (y) {{
            {branches("a = Relu(x)", "b = Concat<axis=1>(x, x)", result="z")} \n y = MatMul(z, w) }}""",
        "dead-branch",
        "with flag=false, the model cannot run",
    ),
    "fixed output": ("(float[n,3] x) => (float[1,3] y) { y = Relu(x) }", "output-shape", "declared float32[1,3]"),
    "output of another rank": ("(float[n,3] x) => (float[n] y) { y = Relu(x) }", "output-shape", "but is float32[n,3]"),
    "output that is right at small sizes": (
        "(float[n] x) => (float[n] y) <int64[1] zero={0}, int64[1] end={300}> { y = Slice(x, zero, end) }",
        "output-shape",
        "x=[301]",
    ),
    "output with another input's name": (
        "(float[seq] x, float[target] z) => (float[seq] y) { y = Relu(z) }",
        "output-shape",
        "but is float32[target]",
    ),
    "output of one branch": (
        f"(float[n,3] x, bool flag) => (float[n,3] y) {{ {branches('a = Relu(x)', 'b = Concat<axis=1>(x, x)')} }}",
        "output-shape",
        "with flag=false",
    ),
}
# ONNX Runtime cannot confirm these: the data decides, or the op is unknown.
BROKEN_WITHOUT_EXAMPLE = {
    "dead behind data": (
        f"""(float[n,3] x, float[4,3] w) => (y) <float zero={{0}}> {{ {BY_DATA}
            {branches("a = Relu(x)", "b = MatMul(x, w)", "test")} }}""",
        "dead-branch",
        "the else_branch of 'y'",
    ),
    "a branch by data that its reader refuses": (
        f"""(float[n,3] x, float[3,2] w) => (y) <float zero={{0}}> {{ {BY_DATA}
            {branches("a = Relu(x)", "b = Concat<axis=1>(x, x)", "test", "z")} \n y = MatMul(z, w) }}""",
        "dead-branch",
        "with test=false, the model cannot run",
    ),
    "baked count": (
        "(float[n] x, float[5,2] w) => (y) { at = NonZero(x) \n f = Cast<to=1>(at) \n y = MatMul(f, w) }",
        "pinned-dim",
        "the data decides nonzero_n, a size of 'at', but only 5 works",
    ),
    "unknown op": (
        "(float[n,3] x, float[3,2] w) => (y) { z = acme.Blur(x) \n y = MatMul(z, w) }",
        "unchecked",
        "2 nodes went unchecked: the op acme::Blur is unknown",
    ),
    "unknown op in a branch": (
        f"(float[n,3] x, bool flag) => (y) {{ {branches('a = Relu(x)', 'b = acme.Blur(x)')} }}",
        "unchecked",
        "in the body, acme::Blur 'b'",
    ),
    "input without a rank": ("(float[] x, float[3,2] w) => (y) { y = MatMul(x, w) }", "unchecked", "the rank of 'x'"),
    "squeeze without axes": ("(float[n,1] x) => (float[n] y) { y = Squeeze(x) }", "unchecked", "also loses an axis"),
}
SOUND = {
    "a bound and a relation": DECODER,
    "divisibility": "(float[n,k] x) => (y) <int64[3] target={0,-1,4096}> { y = Reshape(x, target) }",
    "a product that divides": "(float[n,k] x) => (y) <int64[2] target={-1,16}> { y = Reshape(x, target) }",
    "equal dims of two inputs": "(float[n,k] x, float[j,m] z) => (float[n,m] y) { y = MatMul(x, z) }",
    "padding up to a table": """(float[n] x, float[64] table) => (y) <int64[1] size={64}, int64[1] zero={0}> {
        length = Shape(x) \n lack = Sub(size, length) \n more = Max(lack, zero) \n pads = Concat<axis=0>(zero, more)
        padded = Pad(x, pads) \n y = MatMul(padded, table) }""",
    "one name twice": "(float[n,n] x) => (float[n,n] y) { y = MatMul(x, x) }",
    "a difference of inputs": """(float[1] x, float[past_len] past, float[total,2] w) => (y) {
        both = Concat<axis=0>(past, x) \n y = MatMul(both, w) }""",
    "a coarse size under a bound": """(float[1,1,n] x) => (y, z) <int64[1] size={100}, int64[1] zero={0}> {
        c = ConstantOfShape(size) \n length = Shape<start=2>(x) \n rows = Slice(c, zero, length) \n z = Add(x, rows)
        pooled = MaxPool<kernel_shape=[64], strides=[64]>(x) \n y = MaxPool<kernel_shape=[1]>(pooled) }""",
    "a branch for one size": f"""(float[n,k] x) => (y) <int64 one={{1}}, int64[1] axes={{1}}> {{ {SQUEEZE_IF_ONE}
        {branches("a = Squeeze(x, axes)", "b = ReduceMax<axes=[1], keepdims=0>(x)", "is_one")} }}""",
    "a branch for empty inputs": f"""(float[n,k] x, float[4,3] w) => (y) <int64 one={{1}}> {{
        sizes = Shape(x) \n size = Gather(sizes, one) \n is_empty = Less(size, one)
        {branches("a = MatMul(w, w)", "b = Relu(x)", "is_empty")} }}""",
    "two branches on one flag": f"""(float[n,3] x, bool flag, float[3,2] w, float[6,2] v) => (float[n,2] y) {{
        {branches("a = Relu(x)", "b = Concat<axis=1>(x, x)", result="z")}
        {branches("a = MatMul(z, w)", "b = MatMul(z, v)")} }}""",
    "two branches on one test of data": f"""(float[n,3] x, float[3,2] w, float[6,2] v) => (float[n,2] y)
        <float zero={{0}}> {{ {BY_DATA} \n again = Greater(sum, zero)
        {branches("a = Relu(x)", "b = Concat<axis=1>(x, x)", "test", "z")}
        {branches("a = MatMul(z, w)", "b = MatMul(z, v)", "again")} }}""",
    "a branch that starts the cache": f"""(float[seq] x, float[past_len] past, bool flag)
        => (float[past_len_plus_seq] y) {{
        {branches("a = Concat<axis=0>(past, x)", "b = Relu(x)")} }}""",
    "a count that another input matches": """(float[n] x, float[k,2] w) => (y) {
        at = NonZero(x) \n f = Cast<to=1>(at) \n y = MatMul(f, w) }""",
    "an output's own name": "(float[n] x) => (int64[1,found] y) { y = NonZero(x) }",
}


def parse(text):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17, "acme": 1]> g {text}')
    for output in model.graph.output:
        if not output.HasField("type"):
            output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        for dim in output.type.tensor_type.shape.dim:
            if "_plus_" in dim.dim_param:  # Older parsers take no formulas.
                dim.dim_param = dim.dim_param.replace("_plus_", " + ")
    return model


def errors(text, **options):
    return [finding for finding in opreg.check(parse(text), **options) if finding.severity == "error"]


def goes_wrong(model, example):
    """Whether ONNX Runtime fails on these shapes, or gives an output another shape than it is declared to have."""
    runtime = pytest.importorskip("onnxruntime")
    declared = {
        value.name: [d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim]
        for value in model.graph.output
    }
    sizes = {
        d.dim_param: n
        for x in model.graph.input
        for d, n in zip(x.type.tensor_type.shape.dim, example[x.name], strict=True)
    }
    bare = onnx.ModelProto.FromString(model.SerializeToString())
    for output in bare.graph.output:
        output.type.tensor_type.ClearField("shape")
    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    for flag in (True, False):
        feeds = {
            name: np.full(shape, flag) if name == "flag" else np.ones(shape, "float32")
            for name, shape in example.items()
        }
        try:
            results = runtime.InferenceSession(bare.SerializeToString(), options).run(None, feeds)
        except Exception as error:
            assert "ShapeInferenceError" in str(error) or "while running" in str(error)
            return True
        for dims, result in zip(declared.values(), results, strict=True):
            if dims and [sizes.get(dim, dim) for dim in dims] != list(result.shape):
                return True
    return False


@pytest.mark.parametrize("name", BROKEN | BROKEN_WITHOUT_EXAMPLE)
def test_a_broken_model_fails_the_gate_and_only_the_gate(name):
    text, rule, words = (BROKEN | BROKEN_WITHOUT_EXAMPLE)[name]
    (error,) = errors(text, gate=True)
    assert error.rule == rule and words in str(error)
    assert errors(text) == []
    if name in BROKEN:
        assert min(min(shape, default=1) for shape in error.example.values()) >= 1
        assert goes_wrong(parse(text), error.example)
    else:
        assert error.example is None


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_model_passes(name):
    assert errors(SOUND[name], gate=True) == []


def test_the_oracle_passes_sizes_that_work():
    assert not goes_wrong(parse(DECODER), {"x": [2, 3], "past": [2, 4], "mask": [2, 7]})


@pytest.mark.parametrize(
    ("model", "accepts", "refused"),
    [
        ("a bound and a relation", ["1 <= seq <= 64", "batch >= 1"], None),
        ("a bound and a relation", ["seq <= 64"], None),
        ("a bound and a relation", ["1 <= seq <= 65"], "seq=65"),
        ("a bound and a relation", ["seq >= 1"], "seq=65"),
        ("a bound and a relation", ["0 <= past_len <= 63"], None),
        ("a bound and a relation", ["past_len <= 64"], "past_len=64"),
        ("a bound and a relation", ["past_len + seq <= 64"], None),
        ("a bound and a relation", ["past_len <= 40", "seq <= 40"], "past_len="),
        ("divisibility", ["k % 4096 == 0"], None),
        ("divisibility", ["k % 2048 == 0"], "k=2048"),
        ("divisibility", ["k == 4096 or k == 8192"], None),
        ("a product that divides", ["1 <= n <= 64", "k % 16 == 0", "k <= 512"], None),
        ("a product that divides", ["1 <= n <= 64", "k == 8"], "k=8"),
        ("equal dims of two inputs", ["1 <= k <= 1000000"], None),
        ("equal dims of two inputs", ["k <= 8", "j <= 8"], "j="),
    ],
)
def test_accepted_ranges(model, accepts, refused):
    findings = opreg.check(parse(SOUND[model]), accepts=accepts)
    assert not any("no proof" in finding.message for finding in findings)
    failed = [finding for finding in findings if finding.severity == "error"]
    if refused is None:
        assert failed == []
    else:
        (error,) = failed
        assert error.rule == "refused-size" and refused in error.message
        assert goes_wrong(parse(SOUND[model]), error.example)


def test_a_range_must_work_in_each_branch_and_needs_every_node_checked():
    text = f"""(float[n,k] x) => (y) <float zero={{0}}, int64[3] target={{0,-1,2}}> {{ {BY_DATA}
        {branches("a = Reshape(x, target)", "b = Relu(x)", "test")} }}"""
    assert [error.inner for error in errors(text, accepts="2 <= k <= 3")] == [("a",)]
    assert errors(text, accepts="k % 2 == 0") == []
    assert [e.rule for e in errors(BROKEN_WITHOUT_EXAMPLE["unknown op"][0], accepts="n <= 8")] == ["unchecked"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accepts": ["sqe <= 8"]}, "no size named 'sqe'; did you mean 'seq'"),
        ({"accepts": ["9 <= seq <= 8"]}, "no sizes meet"),
        ({"accepts": ["seq"]}, "expected a comparison"),
        ({"inputs": {"x": True}}, "only a lone bool or integer"),
        ({"inputs": {"flagg": True}}, "no tensor 'flagg'"),
    ],
)
def test_bad_demands_name_their_cause(options, message):
    with pytest.raises(opreg.errors.OpError, match=message):
        errors(DECODER, **options)


def test_what_the_user_rules_out_is_no_fault():
    batch, flagged = BROKEN["baked batch"][0], BROKEN["pinned behind a flag"][0]
    assert errors(batch, gate=True, inputs={"x": "[1,4]"}) == errors(batch, gate=True, assume=["batch <= 1"]) == []
    assert errors(batch, gate=True, assume=["batch <= 2"]) != []
    assert errors(flagged, gate=True, inputs={"flag": False}) == []
    assert [error.inner for error in errors(flagged, gate=True, inputs={"flag": True})] == [("a",)]


def test_without_the_gate_a_warning_names_the_rule_that_it_would_break():
    (warning,) = opreg.check(parse(BROKEN["a large size"][0]))
    assert (warning.severity, warning.rule, str(warning.condition)) == ("warning", "pinned-dim", "seq == 100003")
    assert warning.example["x"][1] != 100003 and len({warning, warning}) == 1


def test_chains_lead_out_of_a_body_and_into_one():
    (error,) = errors(BROKEN["pinned in a loop"][0], gate=True)
    assert {chain.steps[-1].node for chain in error.chains} == {"x", "w"}
    text = f"""(float[n,3] x, bool flag, float[4,2] w) => (y) {{
        {branches("a = Concat<axis=1>(x, x)", "b = Concat<axis=1>(x, x)", result="z")} \n y = MatMul(z, w) }}"""
    steps = errors(text)[0].chains[0].steps
    assert [(step.node, step.within) for step in steps[:2]] == [("z", ()), ("a", ("z",))] and steps[-1].node == "x"


def test_a_picture_opens_the_body_that_holds_a_finding():
    pytest.importorskip("graphviz")
    opened = opreg.draw(parse(BROKEN["dead behind a flag"][0])).source
    assert "else_branch of y" in opened and "<b>MatMul</b>" in opened and "<b>Relu</b>" not in opened
    assert "cluster" not in opreg.draw(parse(SOUND["two branches on one flag"]), gate=True).source


@pytest.mark.parametrize(
    ("conditions", "is_possible"),
    [
        (["a + b == c", "c <= 2"], True),
        (["a % 4096 == 1000", "a >= 100000"], True),
        (["(a//16)*(b//16) == 196", "a == b"], True),
        (["a*b == 1000003"], True),
        (["a == 1 or b == 1 or b == c", "b + d == c", "a >= 2", "b >= 2"], False),
        (["a == 0"], False),
    ],
)
def test_sizes_are_found(conditions, is_possible):
    truths = list(map(parse_condition, conditions))
    sizes = find_sizes(truths)
    assert (sizes is not None) == is_possible
    assert sizes is None or (min(sizes.values()) >= 1 and all(truth.holds(sizes) for truth in truths))
