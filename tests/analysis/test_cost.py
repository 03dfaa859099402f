import json
import tracemalloc

import numpy as np
import pytest

import opreg
from opreg import raw_ops as raw
from opreg.analysis import cost
from opreg.analysis.costs.units import parse_bytes, rounded
from opreg.cli import main
from opreg.registry.ops import OPS, get_op
from opreg.registry.rules import COSTS, find_rule
from opreg.shapes import parse_dim
from opreg.transforms.decomposition import has_decomposition


def graph_of(function, *shapes):
    with opreg.Graph() as g:
        g.outputs = [function(*(opreg.placeholder("float32", s, name=f"x{i}") for i, s in enumerate(shapes)))]
    return g


def ones(*shape):
    return np.ones(shape, np.float32)


def einsum(equation):
    return lambda *xs: opreg.einsum(equation, *xs)


def repeated(w):
    return lambda x: opreg.while_loop(lambda h: opreg.reduce_sum(h) < 9, lambda h: [h @ w], [x])[0]


@pytest.mark.parametrize(
    "function, shapes, macs",
    [
        (opreg.matmul, "[m,k];[k,n]", "k*m*n"),
        (lambda a, b: opreg.matmul(a, b, transpose_a=True), "[k,m];[k,n]", "k*m*n"),
        (opreg.matmul, "[b,1,m,8];[4,8,n]", "32*b*m*n"),
        (lambda x: opreg.nn.softmax(opreg.exp(x) + x * x), "[m,n]", "0"),
        (einsum("...qd,...kd->...qk"), "[b,q,16];[1,k,16]", "16*b*k*q"),
        (einsum("ij,jk,kl->il"), "[i,2];[2,3];[3,5]", "21*i"),
        (einsum("ij,ij->ij"), "[i,j];[i,j]", "0"),
        (einsum("ijx,jk->ik"), "[i,2,100];[2,3]", "6*i"),
        (lambda x: opreg.nn.conv2d(x, ones(3, 3, 2, 8), 1, "SAME"), "[b,h,w,4]", "144*b*h*w"),
        (lambda x: opreg.nn.conv2d(x, ones(2, 2, 4, 8), 2, "VALID"), "[b,10,10,4]", "3200*b"),
        (opreg.nn.scaled_dot_product_attention, "[b,4,q,8];[b,2,k,8];[b,2,k,8]", "64*b*k*q"),
        (lambda x, w: opreg.gradients(x @ w, [w])[0], "[m,k];[k,n]", "2*k*m*n"),
        (lambda x: opreg.scan(lambda h, row: h @ ones(4, 4) + row, x, x[0]), "[t,b,4]", "16*b*t"),
        (lambda x: opreg.map_fn(lambda m: opreg.map_fn(lambda r: r @ ones(4, 2), m), x), "[a,b,3,4]", "24*a*b"),
        (repeated(ones(4, 4)), "[b,4]", "16*b*rounds"),
        (raw.MatrixInverse, "[b,n,n]", "b*n*n*n"),
        (raw.PairedFFT, "[b,16,2]", "128*b"),
        (opreg.matmul, "[?,4];[4,2]", "8*x0_dim0"),
    ],
)
def test_multiply_adds(function, shapes, macs):
    found = cost(graph_of(function, *shapes.split(";")))
    assert (str(found.macs), found.is_exact, found.uncounted) == (macs, True, [])
    sizes = dict(zip(found.names, (3, 5, 7, 11), strict=False))
    assert found.at(**sizes).macs == eval(macs, sizes.copy()) == sum(node.macs for node in found.at(**sizes).nodes)


def test_what_data_decides_is_the_worst_case():
    def branches(x):
        return opreg.cond(x[0, 0] > 0, lambda: x @ ones(4, 4), lambda: x @ ones(4, 8) @ ones(8, 4))

    for function, macs in (branches, "64*n"), (lambda x: opreg.boolean_mask(x, x[:, 0] > 0) @ ones(4, 2), "8*n"):
        found = cost(graph_of(function, "[n,4]"))
        assert (str(found.macs), found.is_exact) == (macs, False)


def test_a_formula_may_outgrow_a_dim():
    def pyramid(x):
        return opreg.add_n([opreg.reduce_sum(x[::step, ::step] @ ones(2, 2)) for step in range(2, 70)])

    found = cost(graph_of(pyramid, "[h,w,2]"))
    expected = sum(4 * len(range(0, 500, step)) * len(range(0, 300, step)) for step in range(2, 70))
    assert eval(str(found.macs), {"h": 500, "w": 300}) == found.at(h=500).at(w=300).macs == expected


def test_every_primitive_has_a_cost():
    opreg.list_ops()
    own = [get_op(name) for name in list(OPS.defaults) if "::" not in name and OPS.defaults[name]]
    lacking = [op.name for op in own if not has_decomposition(op) and find_rule(COSTS, op) is None]
    assert lacking == [], "give these a cost in ops/costs.py"


@pytest.fixture
def project():
    with opreg.registry_scope():

        @opreg.custom_op("[n,k] -> [n,2*k]")
        def project(x: np.ndarray) -> np.ndarray:
            return np.tile(x, 2)

        yield project


def test_an_op_without_a_cost_is_named_wherever_it_stands(project):
    opreg.register_op("Outer", ["x: float"], ["y: float"])
    opreg.decomposition("Outer")(lambda op: project(op.inputs[0] @ ones(4, 4)))
    for function, op in (project, "project"), (lambda x: raw.Outer(x), "Outer"):
        assert [gap.op for gap in cost(graph_of(function, "[n,4]")).uncounted] == [op]
    in_body = graph_of(lambda x: opreg.map_fn(project, x), "[t,n,4]")
    assert [gap.op for gap in cost(in_body).uncounted] == ["project"]

    opreg.cost(project)(lambda op: op.outputs[0].shape.num_elements() * 3)
    assert str(cost(in_body).macs) == "24*n*t"
    outer = graph_of(raw.Outer, "[n,4]")
    assert (str(cost(outer).macs), cost(outer).uncounted) == ("40*n", [])
    opreg.cost("Outer")(lambda op: 7)
    assert cost(outer).macs == 7


@pytest.mark.parametrize("answer", [None, 1.5, -1, "n", True])
def test_a_rule_must_give_a_count(project, answer):
    opreg.cost(project)(lambda op: answer)
    with pytest.raises(opreg.errors.KernelError, match=r"the cost at .*test_cost.py:\d+ must give an int or a Dim"):
        cost(graph_of(project, "[n,4]"))


def test_ragged_products_are_not_free():
    found = cost(graph_of(lambda x: opreg.einsum("bid,bjd->bij", x @ ones(8, 8), x), "[b,(w),8]"))
    assert (str(found.macs), [gap.op for gap in found.uncounted]) == ("64*w_total", ["RaggedMatMul"])
    assert cost(graph_of(lambda a, b: raw.RaggedMatMul(a, b, [2, 1], [3, 4], [5, 2]), "[10]", "[23]")).macs == 38


def test_an_unknown_rank_is_not_free():
    found = cost(graph_of(lambda x: raw.BatchMatMulV2(x, ones(4, 4)), None))
    assert [gap.op for gap in found.uncounted] == ["BatchMatMulV2"]
    with pytest.raises(opreg.errors.NotKnownError, match="the memory is not known"):
        found.total_bytes()


@pytest.mark.parametrize(
    "function, peak",
    [
        (lambda x: x, "16*n"),
        (opreg.exp, "32*n"),
        (lambda x: opreg.exp(opreg.exp(opreg.exp(x))), "48*n"),  # The input, and two at a time.
        (lambda x: opreg.reshape(opreg.exp(x), [-1]), "32*n"),
        (lambda x: (y := opreg.reshape(opreg.exp(x), [-1])) + opreg.exp(opreg.exp(y)), "64*n"),
        (lambda x: x @ opreg.exp(opreg.constant(ones(4, 100))), "416*n"),
        (lambda x: opreg.cast(x, "float16"), "24*n"),
        (lambda x: opreg.reduce_sum(opreg.matmul(x, x, transpose_b=True), 1), "4*n*n + 20*n"),
    ],
)
def test_peak(function, peak):
    assert str(cost(graph_of(function, "[n,4]")).peak_bytes) == peak


def test_the_peak_is_that_of_a_run():
    def network(x):
        hidden = opreg.tanh(x @ ones(64, 256))
        return opreg.reduce_sum(opreg.matmul(hidden, hidden, transpose_b=True), 1) + opreg.reduce_sum(hidden, 1)

    g = graph_of(network, "[n,64]")
    g.run(g.outputs, {"x0": ones(2, 64)}, rewrite=False)
    tracemalloc.start()
    g.run(g.outputs, {"x0": ones(1000, 64)}, rewrite=False)
    measured = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cost(g).at(n=1000).peak_bytes == pytest.approx(measured, rel=0.25)


def limited():
    """It takes an even `seq` up to 50."""
    return graph_of(lambda x: opreg.reshape(x[0] + opreg.slice(ones(50), [0], opreg.shape(x)[1:]), [-1, 2]), "[b,seq]")


def test_solving():
    found = cost(graph_of(lambda x: opreg.exp(x @ ones(4, 100)), "[n,4]"))
    assert found.parameter_bytes == 1600
    assert [found.solve("n", fit) for fit in (1600 + 815, 1600 + 816, "1MB")] == [None, 1, (10**6 - 1600) // 816]
    one = cost(limited()).at(b=1)
    assert one.solve("seq", "1GB") == 50
    assert one.solve("seq", one.at(seq=22).total_bytes() - 1) == 20


@pytest.mark.parametrize(
    "text, count", [("2GB", 2 * 10**9), (" 1.5 GiB", 3 * 2**29), ("512m", 512 * 10**6), ("100", 100), (".5kb", 500)]
)
def test_amounts(text, count):
    assert parse_bytes(text) == count


def test_rounding():
    assert [rounded(n, "B") for n in (0, 999, 1000, 999_999, 12_345_678)] == [
        *("0 B", "999 B", "1.00 kB", "1.00 MB", "12.3 MB")
    ]


@pytest.mark.parametrize(
    "options, status, text",
    [
        ("m.opg", 0, "multiply-adds     0"),
        ("--at b=2 seq=4 m.opg", 0, "m.opg at b=2, seq=4"),
        ("m.opg --at b=2,seq=4 --fit 1kB", 0, "it fits in 1.00 kB"),
        ("m.opg --at b=2 --at seq=4 --fit 10", 1, "it does not fit in 10 B"),
        ("m.opg --at seq=4 --fit 10 --solve b", 1, "no b fits in 10 B"),
        ("m.opg --at b=1 --fit 1GB --solve seq", 0, "the largest seq that the model takes in 1.00 GB is 50"),
        ("m.opg --at sqe=4", 2, "no size named 'sqe'; did you mean 'seq'?"),
        ("m.opg --fit 1GB --solve batch", 2, "no size named 'batch'; it has b, seq"),
        ("m.opg --at seq=52", 2, "the model refuses seq=52: it requires seq <= 50"),
        ("m.opg --at seq=1.5", 2, "--at takes NAME=SIZE with a whole number"),
        ("m.opg --at seq 4", 2, "--at takes NAME=SIZE"),
        ("m.opg --at seq=2 seq=4", 2, "--at gives seq twice"),
        ("m.opg --fit 1GB --solve b", 2, "the memory also depends on seq, which must be given"),
        ("m.opg --fit lots", 2, "'lots' is not an amount of memory"),
        ("m.opg --solve b", 2, "--solve needs the memory"),
        ("m.opg --input x0=[3,8] --fit 1GB", 0, "it fits"),
        ("--at b=1", 2, "a file is missing"),
        ("broken.opg", 1, "error: MatMul 'y'"),
        ("custom.opg", 0, "at least 0"),
    ],
)
def test_command(tmp_path, monkeypatch, capsys, options, status, text):
    monkeypatch.chdir(tmp_path)
    limited().save("m.opg")
    (tmp_path / "broken.opg").write_text("opreg = 1\nx: float32[n,2]\ny = MatMul(x, [[1.0]])\n")
    (tmp_path / "custom.opg").write_text("opreg = 1\nx: float32[n]\ny = Unheard(x)\n")
    assert main(["cost", *options.split()]) == status
    assert text in "".join(capsys.readouterr())


def test_json(tmp_path, capsys):
    graph_of(lambda x: x @ ones(4, 2) @ ones(2, 8), "[n,4]").save(path := tmp_path / "m.opg")
    assert main(["cost", str(path), "--json", "--at", "n=10"]) == 0
    (report,) = json.loads(capsys.readouterr().out)["files"]
    assert (report["macs"], report["parameter_bytes"], report["peak_bytes"]) == (240, 96, 560)
    assert [node["macs"] for node in report["nodes"]] == [160, 80]
    assert parse_dim(report["formulas"]["macs"]).evaluate({"n": 10}) == 240


def test_a_decoder_needs_no_weights(tmp_path):
    pytest.importorskip("onnx")
    from benchmarks.costs import decoder

    bare, whole = (cost(decoder(str(tmp_path / f"{has}.onnx"), 2, 32, 4, 64, has)) for has in (False, True))
    per_token = 2 * 13 * 32 * 32 + 32 * 1000
    assert bare.at(batch=3, seq=5, past=7).macs == 3 * 5 * (per_token + 2 * 2 * 32 * 12)
    assert (str(bare.peak_bytes), bare.parameter_bytes) == (str(whole.peak_bytes), whole.parameter_bytes)
    assert bare.uncounted == bare.unsized == []


def test_packed_weights_count_as_stored(tmp_path):
    onnx = pytest.importorskip("onnx")
    from onnx_models import external, load, node

    weights = [external("q", [100, 30], "absent", onnx.TensorProto.INT4), external("scale", [], "absent")]
    assert (
        cost(load(tmp_path, [node("DequantizeLinear", "q,scale")], weights=weights, opset=21)).parameter_bytes == 1504
    )


@pytest.mark.heavy
def test_against_pytorchs_counter():
    torch = pytest.importorskip("torch")
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    from benchmarks.onnx_exports.architectures import ARCHITECTURES
    from benchmarks.onnx_exports.export import export

    for name in "unet", "detector", "convnext", "whisper":
        architecture = ARCHITECTURES[name]
        found, net = cost(export(architecture, "legacy")), architecture.build().eval()
        for sizes in architecture.bindings[:3]:
            with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
                net(*map(torch.from_numpy, architecture.feed(sizes, 0).values()))
            assert 2 * found.at(**sizes).macs == counter.get_total_flops(), (name, sizes)
