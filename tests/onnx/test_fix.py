"""`opreg fix`: each model is written for any sizes, and the fixed copy of one must equal the others."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_models import run_in_onnxruntime

import opreg
from opreg.analysis import FixError, fix
from opreg.cli import main
from opreg.errors import OpError

pytest.importorskip("onnxruntime")


def table(*shape):
    return np.random.default_rng(1).standard_normal(shape).astype("f4")


def model(body, x, **constants):
    """`x` is the input's shape. Lists become int64 tensors."""
    shape = ",".join(map(str, x))
    header = '<ir_version: 10, opset_import: ["" : 18]>'
    proto = onnx.parser.parse_model(f"{header} g (float[{shape}] x) => (float y) {{ {body} }}")
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    proto.graph.initializer.extend(numpy_helper.from_array(np.array(v), name) for name, v in constants.items())
    return proto


def run(proto_or_path, x):
    return run_in_onnxruntime(proto_or_path, {"x": x})[0]


def heads(b, s):
    body = """h = Reshape(x, split) q = Transpose<perm=[0,2,1,3]>(h) k = Transpose<perm=[0,2,3,1]>(h)
        a = MatMul(q, k) m = Add(a, causal) p = Softmax(m) o = MatMul(p, q)
        t = Transpose<perm=[0,2,1,3]>(o) y = Reshape(t, join)"""
    causal = np.triu(np.full((s, s), -np.inf, "f4"), 1)
    return model(body, [b, s, 16], split=[b, s, 4, 4], join=[b, s, 16], causal=causal)


def merged_heads(b, s):
    body = """t = Transpose<perm=[1,0,2]>(x) h = Reshape(t, merge) q = Transpose<perm=[1,0,2]>(h) p = Softmax<axis=1>(q)
        u = Reshape(p, part) v = Transpose<perm=[2,0,1,3]>(u) r = Reshape(v, rows) g = Gemm(r, w)
        z = Reshape(g, back) y = Transpose<perm=[1,0,2]>(z)"""
    targets = {"merge": [s, b * 4, 4], "part": [b, 4, s, 4], "rows": [s * b, 16], "back": [s, b, 4]}
    return model(body, [b, s, 16], w=table(16, 4), **targets)


def position_ids(b, s):
    body = "p = Gather(w, ids) y = Add(x, p)"
    return model(body, [b, s, 16], w=table(20, 16), ids=np.tile(np.arange(2, s + 2), (b, 1)))


def position_range(b, s):
    return model(
        "i = Range(zero, n, one) p = Gather(w, i) y = Add(x, p)", [b, s, 16], w=table(20, 16), zero=0, n=s, one=1
    )


def sliced_table(b, s):
    return model("p = Slice(w, zero, n) y = Add(x, p)", [b, s, 16], w=table(20, 16), zero=[0], n=[s])


def class_token(b, s):
    body = "c = Concat<axis=1>(token, x) p = Softmax<axis=1>(c) y = Slice(p, one, end, one)"
    return model(body, [b, s, 16], token=np.tile(table(16), (b, 1, 1)), one=[1], end=[s + 1])


def expanded(b, s):
    body = "m = ReduceMax(x, one) e = Expand(m, all) z = ConstantOfShape(all) y = Concat<axis=2>(x, e, z)"
    return model(body, [b, s, 16], one=[1], all=[b, s, 16])


def mean_and_last(b, s):
    body = "t = ReduceSum<keepdims=0>(x, one) m = Div(t, n) l = Gather<axis=1>(x, last) y = Add(m, l)"
    return model(body, [b, s, 16], one=[1], n=np.float32(s), last=s - 1)


def shifted(b, s):
    body = "a = Slice(x, zero, most, one) c = Slice(x, one, all, one) y = Sub(a, c)"
    return model(body, [b, s, 16], zero=[0], one=[1], most=[s - 1], all=[s])


def recurrent(b, s):
    body = """t = Transpose<perm=[1,0,2]>(x) h = GRU<hidden_size=4>(t, w, r, "", lengths, state)
        z = Reshape(h, target) y = Transpose<perm=[1,0,2]>(z)"""
    state, lengths = np.tile(table(4), (1, b, 1)), np.full(b, s, "i4")
    return model(
        body, [b, s, 16], w=table(1, 12, 16), r=table(1, 12, 4), state=state, lengths=lengths, target=[s, b, 4]
    )


def picked_by_sample(b, s):
    indices = np.stack(np.meshgrid(np.arange(b), np.arange(s), indexing="ij"), -1)
    return model("p = GatherND(x, i) y = Add(x, p)", [b, s, 16], i=indices)


def first_of_each_sample(b, s):
    body = """f = Flatten<axis=2>(x) n = Shape<start=1, end=2>(x) i = Mul(samples, n) p = Gather(f, i)
        y = Add(x, p)"""
    return model(body, [b, s, 16], samples=np.arange(b)[:, None])


def flat_indices(b, s):
    return model("f = Flatten<axis=2>(x) p = Gather(f, i) y = Add(x, p)", [b, s, 16], i=np.arange(b * s).reshape(b, s))


def pooled(b, s):
    return model(f"t = Transpose<perm=[0,2,1]>(x) y = AveragePool<kernel_shape=[{s}]>(t)", [b, s, 16])


def resized(b, s):
    body = """i = Reshape(x, image) d = MaxPool<kernel_shape=[2,2], strides=[2,2]>(i)
        u = Resize(d, "", "", image) y = Add(i, u)"""
    return model(body, [b, s, 16], image=[b, 1, s, 16])


MODELS = [
    heads, merged_heads, position_ids, position_range, sliced_table, class_token, expanded, mean_and_last, shifted,
    recurrent, picked_by_sample, first_of_each_sample, flat_indices, pooled, resized,
]  # fmt: skip


@pytest.fixture
def fixed(tmp_path):
    def fixed(proto, shape, **options):
        onnx.save(proto, tmp_path / "in.onnx")
        return fix(tmp_path / "in.onnx", tmp_path / "out.onnx", shape and {"x": shape}, **options)

    return fixed


@pytest.mark.parametrize("batch", [1, 4])  # The length is 4, as are the number of heads and their size.
@pytest.mark.parametrize("make", MODELS)
def test_the_result_equals_an_export_at_other_sizes(make, batch, fixed, tmp_path):
    fixed(make(batch, 4), "[batch,seq,16]")
    for b, s in [(3, 7), (1, 2)]:
        np.testing.assert_allclose(run(tmp_path / "out.onnx", table(b, s, 16)), run(make(b, s), table(b, s, 16)), 1e-4)


@pytest.mark.parametrize("make", [heads, merged_heads, position_ids])
def test_a_size_that_is_declared_dynamic_but_baked_is_found(make, fixed, tmp_path):
    proto = make(2, 6)
    for value in (proto.graph.input[0], proto.graph.output[0]):
        value.type.tensor_type.shape.Clear()
        for label in ("batch size", "seq", "d"):
            value.type.tensor_type.shape.dim.add(dim_param=label)
    proto.graph.input[0].type.tensor_type.shape.dim[2].dim_value = 16
    fixed(proto, None)
    assert onnx.load(tmp_path / "out.onnx").graph.input[0] == proto.graph.input[0]
    np.testing.assert_allclose(run(tmp_path / "out.onnx", table(3, 7, 16)), run(make(3, 7), table(3, 7, 16)), 1e-4)


def test_one_fixed_size_becomes_another_with_no_shape_arithmetic(fixed, tmp_path):
    fixed(heads(1, 4), [2, 6, 16])
    assert {"Shape", "Range", "Concat"}.isdisjoint(node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node)
    assert str(opreg.load(tmp_path / "out.onnx").annotations["y"].shape) == "[2,6,16]"
    np.testing.assert_allclose(run(tmp_path / "out.onnx", table(2, 6, 16)), run(heads(2, 6), table(2, 6, 16)), 1e-4)


@pytest.mark.parametrize("mask", ["m = Identity(stored)", "m = Trilu(filled, diagonal)"])
def test_positions_and_masks_start_after_a_cache(mask, tmp_path):
    def decoder(past, s):
        body = f"""k = Concat<axis=1>(cache, x) t = Transpose<perm=[0,2,1]>(k) q = Mul(x, positions) a = MatMul(q, t)
            {mask} y = Add(a, m)"""
        filled, positions = np.full((s, past + s), -99, "f4"), np.arange(past, past + s, dtype="f4")[:, None]
        proto = model(
            body, [1, s, 2], positions=positions, filled=filled, diagonal=past + 1, stored=np.triu(filled, past + 1)
        )
        proto.graph.input.append(onnx.helper.make_tensor_value_info("cache", onnx.TensorProto.FLOAT, [1, past, 2]))
        return proto

    onnx.save(decoder(5, 4), tmp_path / "in.onnx")
    fix(tmp_path / "in.onnx", tmp_path / "out.onnx", {"x": "[1,seq,2]", "cache": "[1,past,2]"})
    feeds = {"x": table(1, 3, 2), "cache": table(1, 8, 2)}
    np.testing.assert_allclose(*(opreg.load(m).run("y", feeds) for m in (tmp_path / "out.onnx", decoder(8, 3))), 1e-5)


def test_a_sample_is_not_given_the_first_ones_rows(tmp_path):
    """Ids of only 0 and 1 would make all samples alike at their largest id, and so hide that."""
    text = """<ir_version: 10, opset_import: ["" : 18]> g (int64[1,6] x) => (float[1,4] y) <int64[1,1] first = {0}> {
        e = Gather(w, x) top = ArgMax<axis=1>(x) i = Concat<axis=1>(first, top) y = GatherND(e, i) }"""
    proto = onnx.parser.parse_model(text)
    proto.graph.initializer.append(numpy_helper.from_array(table(50, 4), "w"))
    onnx.save(proto, tmp_path / "in.onnx")
    fix(tmp_path / "in.onnx", tmp_path / "out.onnx", {"x": "[batch,seq]"})
    assert run(tmp_path / "out.onnx", np.array([[1, 9], [30, 2]])).tolist() == table(50, 4)[[9, 30]].tolist()


def test_a_decoder_is_tried_with_a_mask_that_covers_its_cache(tmp_path):
    text = """<ir_version: 10, opset_import: ["" : 18]>
    g (float[n,seq] x, int64[n,total] mask, float[n,1,past,1] past_key) => (int64[n,?] y)
    <int64 zero = {0}, int64 one = {1}> {
        a = Shape<start=1>(x) b = Shape<start=2, end=3>(past_key) c = Add(a, b) d = Squeeze(c)
        r = Range(zero, d, one) i = Mul(r, one) y = Gather<axis=1>(mask, i) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "in.onnx")
    result = fix(tmp_path / "in.onnx", tmp_path / "out.onnx", {"x": [1, 50], "past_key": [1, 1, 10, 1]})
    assert "mask=[1,60]" in result.checks[-1]


REFUSED = {
    "exist for that size alone": model("r = Relu(x) y = Add(r, w)", [2, 4, 16], w=table(4, 16)),
    "which part of seq should grow": model("y = Reshape(x, target)", [2, 4, 16], target=[2, 2, 2, 16]),
    "depend on the rest of the batch": model("r = Relu(x) y = Softmax<axis=0>(r)", [1, 4, 16]),
    "the original already fails": model("y = MatMul(x, w)", [1, 4, 16], w=table(15, 2)),
    "fail the gate": model("y = Unheard(x)", [1, 4, 16]),
    "one of its bodies": model(
        """y = If(flag) <then_branch = a () => (float[1,64] p) { p = Reshape(x, target) },
        else_branch = b () => (float[1,64] q) { q = Reshape(x, target) }>""",
        [1, 4, 16],
        flag=True,
        target=[1, 64],
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_refusal_names_the_node_and_writes_nothing(reason, fixed, tmp_path):
    with pytest.raises(FixError, match=reason) as refusal:
        fixed(REFUSED[reason], "[batch,seq,16]")
    assert refusal.value.node == "y" and [path.name for path in tmp_path.iterdir()] == ["in.onnx"]


@pytest.mark.parametrize("shape", ["[?,4,16]", "[-1,4,16]", [None, 4, 16]])
def test_a_size_needs_no_name(shape, fixed, tmp_path):
    fixed(heads(1, 4), shape)
    assert run(tmp_path / "out.onnx", table(3, 4, 16)).shape == (3, 4, 16)


def test_samples_may_mix_if_no_dim_is_a_batch(fixed):
    assert fixed(REFUSED["depend on the rest of the batch"], "[batch,4,16]", batch="").checks[-1].startswith("runs at")


def test_a_number_that_may_be_the_length_is_reported(fixed):
    (doubt,) = fixed(model("y = Mul(x, n)", [1, 5, 16], n=np.float32(5)), "[batch,seq,16]").doubts
    assert "'y'" in doubt and "equals seq" in doubt


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ("[batch,16]", {}, r"declared \[1,4,16\]"),
        ("[n,n,16]", {}, "sizes that differ in the file: 1 and 4"),
        ("[1,2*k,16]", {}, "only inside a formula"),
        ("[batch,4,16]", {"batch": "btach"}, "did you mean 'batch'"),
        (None, {}, "all sizes are fixed"),
    ],
)
def test_a_bad_request_names_its_cause(shape, options, message, fixed):
    with pytest.raises(OpError, match=message):
        fixed(heads(1, 4), shape, **options)


@pytest.mark.parametrize("folder", [".", "elsewhere"])
def test_external_weights_stay_external_and_the_original_is_untouched(folder, tmp_path):
    onnx.save(merged_heads(1, 4), tmp_path / "in.onnx", save_as_external_data=True, location="w", size_threshold=0)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (tmp_path / folder).mkdir(exist_ok=True)
    fix(tmp_path / "in.onnx", out := tmp_path / folder / "out.onnx", {"x": "[batch,seq,16]"})
    for own in before:
        with pytest.raises(OpError, match="choose another name"):
            fix(tmp_path / "in.onnx", own, {"x": "[batch,seq,16]"})
    assert {path: path.read_bytes() for path in before} == before
    (weight,) = onnx.load(out, load_external_data=False).graph.initializer
    assert weight.data_location == onnx.TensorProto.EXTERNAL
    np.testing.assert_allclose(run(out, table(2, 3, 16)), run(merged_heads(2, 3), table(2, 3, 16)), 1e-4)


def test_the_command_lists_edits_or_exits_1(tmp_path, capsys):
    onnx.save(heads(1, 4), tmp_path / "in.onnx")
    command = ["fix", str(tmp_path / "in.onnx"), "-o", str(tmp_path / "out.onnx"), "--input"]
    assert main([*command, "x=[batch,4,16]"]) == 0
    assert "onnx::Reshape 'h': shape [1,4,4,4] -> [batch,4,4,4]" in capsys.readouterr().out
    assert main([*command, "x=[batch,4,features]", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["node"] == "h"
