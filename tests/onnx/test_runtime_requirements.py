"""What ONNX Runtime's ops and `ai.onnx.ml` demand of sizes, and the words in which they say it."""

import pytest

import opreg
from opreg.errors import OpError

pytest.importorskip("onnx")
from onnx_models import model, node, value

HEADS = {"num_heads": 2}
GROUPS = {"num_heads": 2, "kv_num_heads": 1}
NEW = "[b,s,32]; [b,s,16]; [b,s,16]"
STUMP = {
    **{"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_featureids": [4, 0, 0], "nodes_values": [0.0] * 3},
    **{"nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0]},
    **{"target_treeids": [0, 0], "target_nodeids": [1, 2], "target_ids": [0, 0], "target_weights": [1.0, 2.0]},
    "n_targets": 1,
}


def loaded(op, inputs, outputs, attrs):
    """An input is a shape with an optional dtype before it, or `-`. `len[b,t]` is `t`, as read from a mask."""
    op, nodes, values, names = op.replace("ml::", "ai.onnx.ml::") if "::" in op else f"com.microsoft::{op}", [], [], []
    for position, text in enumerate(map(str.strip, inputs.split(";"))):
        name, (dtype, _, dims) = f"x{position}", text.removesuffix("]").partition("[")
        names.append("" if text == "-" else "total" if dtype == "len" else name)
        if dtype == "len":
            nodes += [node("Shape", name, "width", start=1), node("Cast", "width", "total", to=6)]
        if text != "-":
            shape = [int(dim) if dim.isdigit() else dim for dim in dims.split(",") if dim]
            values.append(value(name, shape, "float32" if dtype in ("", "len") else dtype))
    results = [f"y{position}" for position in range(outputs)]
    proto = model([*nodes, node(op, ",".join(names), ",".join(results), **attrs)], values, results)
    proto.opset_import.add(domain="ai.onnx.ml", version=3)
    return opreg.load(proto)


# The op, its inputs and attrs; its outputs; sizes that work; and changes to those, each with the reason why it fails.
DEMANDS = [
    (
        *("Attention", "[b,s,8]; [8,24]; [24]; int32[b,t]; [2,b,2,p,4]", HEADS, "[b,s,8]; [2,b,2,p + s,4]"),
        {"b": 2, "s": 3, "p": 4, "t": 7},
        [({"t": 3}, "must cover b rows of p + s keys, past and new")],
    ),
    (
        *("MultiHeadAttention", "[b,s,8]; [b,k,8]; [b,k,4]; -; int32[b,t]; [r,1,s,u]", HEADS, "[b,s,4]; [b,2,k,4]"),
        {"b": 2, "s": 3, "k": 4, "t": 4, "u": 4, "r": 1},
        [({"t": 1}, "must cover b rows of k keys"), ({"u": 5}, "attention_bias must be"), ({"r": 3}, "rows in the")],
    ),
    (
        *("GroupQueryAttention", f"{NEW}; [b,1,p,16]; [b,1,p,16]; int32[b]; len[b,t]; [64,8]; [64,8]", GROUPS),
        "[b,s,32]; [b,1,max(p, t),16]",
        {"b": 1, "s": 3, "p": 4, "t": 7},
        [
            ({"t": 6}, "the total length, t, must be that of the p past and s new tokens"),
            ({"b": 2}, "s new tokens can follow a past only in a batch of 1"),
            ({"t": 2}, "must cover the s new tokens"),
            ({"p": 62, "t": 65}, "cos_cache holds 64 positions"),
        ],
    ),
    (
        *("RotaryEmbedding", "[b,s,h]; int64[b,t]; [16,4]; [16,4]", {}, "[b,s,h]"),
        {"b": 1, "s": 3, "t": 3, "h": 16},
        [({"s": 17, "t": 17}, "hold 16 positions"), ({"t": 2}, "position_ids must be"), ({"h": 12}, "heads of 8")],
    ),
    (
        *("EmbedLayerNormalization", "int32[b,s]; -; [50,8]; [64,8]; -; [8]; [8]; int32[b,t]", {}, "[b,s,8]; [b]"),
        {"b": 2, "s": 64, "t": 64},
        [({"s": 65, "t": 65}, "embeddings for 64 positions"), ({"t": 3}, "mask must be [batch, length]")],
    ),
    (
        *("SkipLayerNormalization", "[b,s,8]; [r,s,8]; [8]", {}, "[b,s,8]; [b,s,1]"),
        {"b": 3, "r": 1, "s": 2},
        [({"r": 2}, "must broadcast")],
    ),
    (
        *("MatMulNBits", "[b,k]; uint8[3,2,8]; [6]", {"K": 20, "N": 3, "block_size": 16}, "[b,3]"),
        {"b": 2, "k": 20},
        [({"k": 32}, "the weights take 20 features")],
    ),
    (
        *("QLinearAveragePool", "uint8[b,h,3]; []; -; []", {"kernel_shape": [3], "channels_last": 1}, "[b,h - 2,3]"),
        {"b": 1, "h": 3},
        [({"h": 2}, "as large as the window")],
    ),
    (
        "ml::Scaler",
        "[n,f]",
        {"offset": [0.0] * 2, "scale": [1.0] * 2},
        "[n,f]",
        {"f": 2},
        [({"f": 3}, "for 2 features")],
    ),
    (
        "ml::LinearRegressor",
        "[n,f]",
        {"coefficients": [1.0] * 6, "targets": 3},
        "[n,3]",
        {"f": 2},
        [({"f": 1}, "on 2")],
    ),
    ("ml::TreeEnsembleRegressor", "[n,f]", STUMP, "[n,1]", {"f": 6}, [({"f": 4}, "the trees read feature 4")]),
    ("ml::ZipMap", "[n,f]", {"classlabels_int64s": [1, 2]}, "[]", {"f": 2}, [({"f": 3}, "there are 2 labels")]),
]


@pytest.mark.parametrize(("op", "inputs", "attrs", "outputs", "sizes", "faults"), DEMANDS, ids=[d[0] for d in DEMANDS])
def test_requirements(op, inputs, attrs, outputs, sizes, faults):
    graph = loaded(op, inputs, outputs.count(";") + 1, attrs)

    def reasons(change):
        return [r.reason for r in graph.requirements if not r.condition.holds(sizes | change)]

    assert "; ".join(str(y.shape) for y in graph.outputs) == outputs
    assert reasons({}) == []
    for change, reason in faults:
        assert any(reason in found for found in reasons(change)), change


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "cause"),
    [
        ("Attention", "[b,s,8]; [8,18]", {"num_heads": 4}, "6 features of Q do not split into 4 heads"),
        ("Attention", "[b,s,8]; [8,24]; -; -; [2,b,2,p,4]", HEADS, "must list present"),
        ("GroupQueryAttention", "[b,s,8]; [b,s,4]; [b,s,4]; -; -; int32[b]; int32[]", GROUPS, "multiple of 8"),
        ("GroupQueryAttention", f"{NEW}; [b,3,p,16]; [b,3,p,16]; int32[b]; int32[]", GROUPS, r"\[batch, kv_heads"),
        ("GroupQueryAttention", f"{NEW}; -; -; int32[b]; int32[]", GROUPS | {"do_rotary": 1}, "needs cos_cache"),
        ("FusedGemm", "[b,8]; [8,4]", {"activation": "LeakyRelu"}, "needs its alpha"),
        ("BiasGelu", "[b,8]; [4]", {}, r"B must be \[features\] = \[8\], but is \[4\]"),
        ("MatMulNBits", "[b,20]; uint8[3,2,8]; [3,1]", {"K": 20, "N": 3, "block_size": 16}, "scales must be"),
        ("QLinearAdd", "uint8[2]; [2]; -; uint8[2]; []; -; []", {}, "A_scale must hold one element"),
        ("ml::TreeEnsembleRegressor", "[n,5]", STUMP | {"nodes_truenodeids": [0, 0, 0]}, "leads back to itself"),
        ("ml::TreeEnsembleRegressor", "[n,5]", STUMP | {"nodes_truenodeids": [9, 0, 0]}, "does not exist"),
        ("ml::TreeEnsembleRegressor", "[n,5]", STUMP | {"target_ids": [0, 1]}, "none of the 1 targets"),
        ("ml::TreeEnsembleRegressor", "[n,5]", STUMP | {"nodes_featureids": [-1, 0, 0]}, "cannot be negative"),
        ("ml::LabelEncoder", "[n]", {"keys_int64s": [1], "values_int64s": [2]}, "the keys are int64, but X is float32"),
    ],
)
def test_errors(op, inputs, attrs, cause):
    with pytest.raises(OpError, match=cause):
        raise loaded(op, inputs, 1, attrs).outputs[0].op.error
