"""Mutated ONNX models and GraphDefs give findings or an `OpError`. OPREG_FUZZ_SCALE multiplies the rounds."""

import contextlib
import os
import random

import numpy as np
import pytest

import opreg
from opreg.errors import OpError

pytest.importorskip("onnx")

import graphdef_text as tf
import onnx
from onnx_models import external, graph, model, node, stored, value

SCALE = float(os.environ.get("OPREG_FUZZ_SCALE", "1"))
NUMBERS = [0, 1, 2, 3, 4, 7, 8, 9, 11, 20, 21, 65, 101, 2**20, 2**31 - 1, 2**62, 2**63 - 1, -1, -2, -(2**31), -(2**63)]
TEXTS = ["", "^", ":", "x:1", "x:a:99999", "n + 1", "n//0", "n**n", "-1", "../w", "\0", "é", "a::b", "N", "x" * 5000]


def onnx_models():
    x, flag, rounds = value("x", ["n", 4]), value("p", [], bool), [value("i", [], "int64"), value("go", [], bool)]
    sizes = [node("Shape", "x", "s"), node("Slice", "s,zero,one", "n"), node("Concat", "n,two", "to", axis=0)]
    shaping = [node("Reshape", "x,to", "r"), node("Split", "r", "a,b", axis=1, num_outputs=2), node("Gather", "a,zero")]
    numbers = [stored("zero", [0]), stored("one", [1]), stored("two", [2, -1])]
    yield model(sizes + shaping, [x], weights=numbers, hints=[value("r", ["n", 2, 2])])
    image = [node("Conv", "x,w", "c", pads=[1] * 4, group=1), node("MaxPool", "c", "m,i", kernel_shape=[2, 2])]
    image += [node("Constant", "", "by", value_floats=[1.0, 1.0, 2.0, 2.0]), node("Resize", "m,,by", mode="linear")]
    yield model(image, [value("x", ["n", 3, "h", 9])], weights=[external("w", [2, 3, 3, 3], "w.bin", offset=0)])
    step = graph([node("my::Twice", "v", "w")], [*rounds, value("v")], ["go", "w", "v"])
    branches = {"then_branch": graph([node("Loop", "k,p,x", "l,all", body=step)], outputs=["l"])}
    branches["else_branch"] = graph([node("my::Odd", "x", "e", t=stored("t", np.array([b"a"], object)))], outputs=["e"])
    twice = onnx.helper.make_function("my", "Twice", ["a"], ["b"], [node("Add", "a,a", "b")], [])
    yield model(
        [node("If", "p", **branches)], [x, flag, value("k", [], "int64")], weights=[stored("k", 3)], functions=[twice]
    )
    sparse = onnx.helper.make_sparse_tensor(stored("s", np.ones(2, "f")), stored("at", [1, 3]), [4])
    text = [node("Constant", "", "s", sparse_value=sparse), node("Einsum", "x,s", "e", equation="ij,j->i")]
    yield model([*text, node("Cast", "e", "c", to=7), node("TopK", "c,one", "y,at")], [x], weights=numbers)


def graphdefs():
    yield tf.message(*tf.LOWERED_BRANCH)
    yield tf.message(*tf.LOWERED_LOOP)
    axis = tf.const("axis", "DT_INT32", [], "int_val: 1")
    split = tf.function(
        "f", ["a"], [axis, tf.node("s", "Split", "axis:output:0", "a", num_split=2)], ["s:output:1"], ["s"]
    )
    branch = {"then_branch": tf.func("f"), "else_branch": tf.func("f"), "Tout": tf.types("DT_FLOAT")}
    calls = [tf.node("c", "PartitionedCall", "x", f=tf.func("f")), tf.node("i", "If", "x", "c", **branch)]
    yield tf.message(
        split, tf.placeholder("x", -1, 4), *calls, tf.node("w", "While", "i", cond=tf.func("f"), body=tf.func("f"))
    )
    yield tf.message(
        axis,
        tf.const("s", "DT_STRING", [2], r'tensor_content: "\1\2abc"'),
        tf.const("w", "DT_FLOAT", [2, 300], "float_val: [1, 2]", "^s"),
        tf.node("d", "PlaceholderWithDefault", "w", dtype="DT_FLOAT", shape=f"shape {{ {tf.dims(2, -1)} }}"),
        tf.node("j", "Concat", "axis", "d", "w", N=2, T="DT_FLOAT"),
        tf.node("k", "TopK", "j", k=2, _gradient_op_type='s: "Mine"'),
        tf.node("g", "GatherV2", "s", "k:1", "axis", batch_dims=0),
        tf.node("u", "Odd", "g", "k", kinds=tf.types("DT_RESOURCE", "DT_HALF")),
    )


def parts_of(message):
    yield message
    for field, content in message.ListFields():
        for item in ([content] if hasattr(content, "ListFields") else content) if field.message_type else ():
            yield from parts_of(item)


def mutate(message, rng):
    """Clears, repeats or changes one field, often to a value that another field has."""
    parts = list(parts_of(message))
    part = rng.choice(parts)
    used = [field for field, _ in part.ListFields()]
    field = rng.choice(used if used and rng.random() < 0.8 else part.DESCRIPTOR.fields or [None])
    if field is None or rng.random() < 0.15:
        return field and part.ClearField(field.name)
    content = getattr(part, field.name)
    if field.message_type:
        donors = [other for other in parts if other.DESCRIPTOR is field.message_type]
        data = rng.choice(donors).SerializeToString() if donors else b""
        return (content if hasattr(content, "ListFields") else content.add()).ParseFromString(data)
    if field.type == field.TYPE_STRING:
        words = [text for other in parts for _, text in other.ListFields() if isinstance(text, str)]
        new = rng.choice(rng.choice([TEXTS, words or TEXTS, words or TEXTS]))
        if field.name in ("op", "op_type") and rng.random() < 0.7:
            new = rng.choice(ONNX_OPS if field.name == "op_type" else OWN_OPS)
    else:
        new = rng.randbytes(rng.choice([0, 1, 4, 8, 16])) if field.type == field.TYPE_BYTES else rng.choice(NUMBERS)
    with contextlib.suppress(ValueError, TypeError):  # The number does not fit the field.
        if not hasattr(content, "append"):
            setattr(part, field.name, new)
        elif content and rng.random() < 0.7:
            content[rng.randrange(len(content))] = new
        else:
            content.append(new)


ONNX_OPS = sorted({schema.name for schema in onnx.defs.get_all_schemas()})
OWN_OPS = [op for op in opreg.list_ops() if "::" not in op] + ["Enter", "Exit", "Merge", "Switch", "IdentityN"]


def mutant(original, rng, may_be_text):
    message = type(original).FromString(original.SerializeToString())
    for _ in range(rng.randint(1, 3)):
        mutate(message, rng)
    data = bytearray(str(message).encode() if may_be_text and rng.random() < 0.2 else message.SerializeToString())
    if data and rng.random() < 0.3:
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


@pytest.mark.parametrize("seeds", [onnx_models, graphdefs])
def test_only_op_errors_come_out(tmp_path, seeds):
    originals, path, checked, rounds = list(seeds()), tmp_path / "model", 0, int(200 * SCALE)
    for seed in range(rounds):
        path.write_bytes(mutant(originals[seed % len(originals)], random.Random(seed), seeds is graphdefs))
        try:
            opreg.check(path)
            checked += 1
        except OpError:
            pass
        except Exception as error:
            error.add_note(f"with the seed {seed}")
            raise
    assert checked > rounds // 3  # Or the mutations would only try the protobuf parser.
