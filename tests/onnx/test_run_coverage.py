"""Every op of the onnx package is decomposed, has a kernel, or is refused; shipped models need no reference code."""

import gzip
import io

import numpy as np
import pytest

import opreg

pytest.importorskip("onnx")

import onnx
from onnx_models import model, node, value

from opreg.formats.onnx.schemas import NEWEST_OPSET, declared_names, declared_schemas
from opreg.registry.kernels import kernels_of
from opreg.transforms.decomposition import has_decomposition

# As docs/onnx-ops.md lists them.
WITH_KERNELS = """
    BitCast ImageDecoder RegexFullMatch StringNormalizer StringSplit TfIdfVectorizer
    ConcatFromSequence Optional OptionalGetElement OptionalHasElement SplitToSequence
    SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength
"""
ON_REFERENCE_CODE = {"onnx::DequantizePacked"}
REFUSED = {"ai.onnx.preview.training::Gradient"}


def how_it_runs(op_def):
    modules = {kernel.function.__module__ for kernel in kernels_of(op_def) if kernel.version in (None, op_def.version)}
    if "opreg.kernels.onnx.evaluator" in modules:
        return "reference"
    return "decomposed" if has_decomposition(op_def) else "kernel" if modules else "refused"


def test_every_version_of_every_op_is_accounted_for():
    found = {"decomposed": set(), "kernel": set(), "reference": set(), "refused": set()}
    for name in declared_names():
        for version, schema in declared_schemas(name).items():
            if version <= NEWEST_OPSET and not (schema.deprecated and name.startswith("ai.onnx.ml")):
                found[how_it_runs(opreg.get_op(name, version))].add(name)
    known = set(declared_names())
    assert (found["reference"], found["refused"]) == (ON_REFERENCE_CODE & known, REFUSED)
    with_kernels = {name for name in found["kernel"] if name.startswith("onnx::")}
    assert with_kernels == {f"onnx::{op}" for op in WITH_KERNELS.split()} & known


def test_a_refused_op_is_named():
    x = np.ones(2, "f")
    with pytest.raises(opreg.errors.NotFoundError, match=r"training::Gradient.*no kernel"):
        getattr(opreg.raw_ops, "ai.onnx.preview.training::Gradient")([x], xs=["x"], y="y")


@pytest.mark.parametrize("attrs, is_refused", [({}, False), ({"leak": 0.5}, True)])
def test_an_attr_of_a_later_opset_is_never_overlooked(attrs, is_refused):
    with opreg.registry_scope():
        attr_specs = ["T: type", "leak: float = 0.0"]
        opreg.register_op("onnx::Relu", ["X: T"], ["Y: T"], attr_specs, version=NEWEST_OPSET + 1, pure=True)
        relu = getattr(opreg.raw_ops, "onnx::Relu")
        if is_refused:
            with pytest.raises(opreg.errors.NotFoundError, match="has no leak"):
                relu(np.float32(-1), **attrs)
        else:
            assert relu(np.float32(-1), **attrs) == 0


def ops_in(proto):
    for inner in proto.node:
        yield f"{inner.domain or 'onnx'}::{inner.op_type}"
        for attribute in inner.attribute:
            yield from ops_in(attribute.g)


def test_no_recorded_model_needs_the_reference_code(shared):
    paths = [path for folder in ("onnx", "shipped") for path in (shared / folder).glob("*.onnx.gz")]
    protos = [onnx.load_from_string(gzip.decompress(path.read_bytes())) for path in paths]
    used = {op for proto in protos for part in (proto.graph, *proto.functions) for op in ops_in(part)}
    assert len(used) > 50
    assert {how_it_runs(opreg.get_op(op)) for op in used} <= {"decomposed", "kernel"}


def decode(op, data, **attrs):
    proto = model([node(op, "x", **attrs)], [value("x", [None], "u1")], opset=onnx.defs.onnx_opset_version())
    return opreg.load(proto).run("y", {"x": np.frombuffer(data, "u1")})


# ONNX Runtime has neither of the two decoders, so each is held to what was encoded.


@pytest.mark.parametrize("container, mode", [("PNG", "RGB"), ("PNG", "RGBA"), ("BMP", "RGB"), ("TIFF", "RGB")])
def test_an_image_is_decoded_to_its_pixels(container, mode):
    image = pytest.importorskip("PIL.Image")
    pixels = np.random.default_rng(0).integers(0, 256, (3, 5, len(mode)), "u1")
    image.fromarray(pixels).save(file := io.BytesIO(), container)
    np.testing.assert_array_equal(decode("ImageDecoder", file.getvalue()), pixels[..., :3])
    np.testing.assert_array_equal(decode("ImageDecoder", file.getvalue(), pixel_format="BGR"), pixels[..., 2::-1])
    assert decode("ImageDecoder", file.getvalue(), pixel_format="Grayscale").shape == (3, 5, 1)
    assert decode("ImageDecoder", file.getvalue()[:30]).shape == (0, 0, 3)


@pytest.mark.skipif(onnx.defs.onnx_opset_version() < 29, reason="needs opset 29")
def test_packed_blocks_are_decoded_to_their_numbers():
    scale, codes = np.array(0.5, "<f2").tobytes(), np.arange(-16, 16, dtype="i1")
    found = decode("DequantizePacked", scale + codes.tobytes(), format="gguf:q8_0", shape=[1, 32])
    np.testing.assert_array_equal(found, [codes / 2])
    low, high = np.arange(16, dtype="u1"), np.arange(16, dtype="u1")[::-1]
    found = decode("DequantizePacked", scale + (low + 16 * high).tobytes(), format="gguf:q4_0", shape=[32])
    np.testing.assert_array_equal(found, np.concatenate([low, high]) / 2 - 4)
    with pytest.raises(opreg.errors.OpError, match="DequantizePacked"):
        decode("DequantizePacked", scale, format="gguf:q8_0", shape=[32])
