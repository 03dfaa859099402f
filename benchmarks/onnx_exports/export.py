"""From an architecture to an ONNX model."""

import math
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization

from .architectures import Architecture, Feed
from .modules import DYNAMO_TRANSLATIONS

EXPORTERS = ("legacy", "dynamo")
LARGEST_KEPT_FLOATS = 16  # Small float tensors may be sizes or scales.


class Positional(torch.nn.Module):
    """Gives every model one signature, since `dynamic_shapes` must mirror it."""

    def __init__(self, net: torch.nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, *inputs: torch.Tensor) -> object:
        return self.net(*inputs)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feed: Feed) -> None:
        self.feeds = iter([feed])

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def export_as_written(architecture: Architecture, exporter: str) -> onnx.ModelProto:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    feed = architecture.feed(architecture.bindings[0], seed=0)
    axes = {
        name: {axis: dim for axis, dim in enumerate(dims) if isinstance(dim, str)}
        for name, dims in architecture.inputs.items()
    }
    options = {
        "legacy": {"dynamo": False, "dynamic_axes": axes},
        "dynamo": {
            "dynamo": True,
            "dynamic_shapes": (tuple(axes.values()),),
            "custom_translation_table": DYNAMO_TRANSLATIONS,
            "external_data": False,
        },
    }[exporter]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"), torch.no_grad():
        path = Path(folder, "model.onnx")
        torch.onnx.export(
            Positional(architecture.build()).eval(),
            tuple(torch.from_numpy(array) for array in feed.values()),
            str(path),
            input_names=list(feed),
            opset_version=architecture.opsets[exporter],
            verbose=False,
            **options,
        )
        if architecture.quantisation:
            quantise(path, architecture.quantisation, feed)
        return onnx.load(path)


def export(architecture: Architecture, exporter: str) -> onnx.ModelProto:
    model = export_as_written(architecture, exporter)
    for value in model.graph.input:
        dims = tuple(dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim)
        if dims != architecture.inputs[value.name]:
            raise ValueError(f"{value.name} was exported as {dims}, not {architecture.inputs[value.name]}")
    remove_hints(model)
    return model


def quantise(path: Path, kind: str, feed: Feed) -> None:
    model = onnx.load(path)
    remove_hints(model)  # The quantiser transposes weights and then trips over their old shapes.
    if kind == "dynamic":
        quantization.quantize_dynamic(model, path)
    elif kind == "qdq":
        quantization.quantize_static(model, path, Calibration(feed), per_channel=True)
    else:  # Other ops would be quantised to ONNX Runtime's own domain.
        operators = quantization.QuantFormat.QOperator
        quantization.quantize_static(model, path, Calibration(feed), operators, ["Conv", "MatMul"])


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """Give the graph and all the bodies within it."""
    yield graph
    for body in (a.g for node in graph.node for a in node.attribute if a.type == onnx.AttributeProto.GRAPH):
        yield from graphs(body)


def remove_hints(model: onnx.ModelProto) -> None:
    """Drop stack traces, and the inferred shapes that would make ONNX Runtime refuse an edit unrun."""
    for graph in graphs(model.graph):
        graph.ClearField("value_info")
        for output in graph.output:
            if output.type.HasField("tensor_type"):
                output.type.tensor_type.ClearField("shape")
        for node in graph.node:
            node.ClearField("metadata_props")
            node.ClearField("doc_string")


def without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Give a copy whose large float weights are marked as external data."""
    skeleton = onnx.load_from_string(model.SerializeToString())
    for tensor in skeleton.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and math.prod(tensor.dims) > LARGEST_KEPT_FLOATS:
            tensor.ClearField("raw_data")
            tensor.ClearField("float_data")
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="weights.bin")
    return skeleton
