"""Reads what a model says beside its nodes."""

from __future__ import annotations

from collections.abc import Iterable

import onnx

from opreg.graph.header import Header, WrittenShape

_CONTAINERS = ("sequence_type", "map_type", "optional_type")


def read_header(model: onnx.ModelProto, inputs: Iterable[str]) -> Header:
    """`inputs` names those that are no initializers."""
    graph, wanted = model.graph, set(inputs)
    # The nodes of functions are written out, so their domains count too. The model's own versions win.
    imports = [*(entry for function in model.functions for entry in function.opset_import), *model.opset_import]
    return Header(
        ir_version=model.ir_version,
        opsets={"" if entry.domain == "ai.onnx" else _text(entry.domain): entry.version for entry in imports},
        inputs={value.name: _written_shape(value) for value in graph.input if value.name in wanted},
        outputs={value.name: _written_shape(value) for value in graph.output},
        containers={
            value.name: type_text(value.type)
            for value in (*graph.input, *graph.output)
            if value.type.WhichOneof("value") in _CONTAINERS
        },
        graph_name=_text(graph.name),
        producer_name=_text(model.producer_name),
        producer_version=_text(model.producer_version),
        domain=_text(model.domain),
        model_version=model.model_version,
        doc_string=_text(model.doc_string),
        metadata={_text(entry.key): _text(entry.value) for entry in model.metadata_props},
    )


def type_text(proto: onnx.TypeProto) -> str:
    return " ".join(str(proto).split())


def _text(value: str | bytes) -> str:
    """Protobuf gives bytes for what is not UTF-8, which is no reason to refuse a model."""
    return value if isinstance(value, str) else value.decode("utf-8", "replace")


def _written_shape(value: onnx.ValueInfoProto) -> WrittenShape:
    tensor = value.type.sparse_tensor_type if value.type.HasField("sparse_tensor_type") else value.type.tensor_type
    return tuple(map(_written_dim, tensor.shape.dim)) if tensor.HasField("shape") else None


def _written_dim(dim: onnx.TensorShapeProto.Dimension) -> int | str | None:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return _text(dim.dim_param) or None
