"""Small ONNX models, for tests."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import opreg


def value(name, shape=None, dtype="float32"):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def node(op, inputs, outputs="y", **attrs):
    """Names are separated by commas, and `op` may be `domain::Op`."""
    domain, _, op = op.rpartition("::")
    return helper.make_node(op, inputs.split(",") if inputs else [], outputs.split(","), domain=domain, **attrs)


def stored(name, array):
    return numpy_helper.from_array(np.asarray(array), name)


def external(name, shape, location, dtype=onnx.TensorProto.FLOAT, **fields):
    tensor = onnx.TensorProto(name=name, dims=shape, data_type=dtype, data_location=onnx.TensorProto.EXTERNAL)
    for key, content in {"location": location, **fields}.items():
        tensor.external_data.add(key=key, value=str(content))
    return tensor


def graph(nodes, inputs=(), outputs=("y",), weights=(), hints=()):
    outputs = [onnx.ValueInfoProto(name=y) if isinstance(y, str) else y for y in outputs]
    return helper.make_graph(nodes, "graph", inputs, outputs, weights, value_info=hints)


def model(*args, opset=18, ir_version=10, functions=(), **kwargs):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("my", 1)]
    return helper.make_model(graph(*args, **kwargs), opset_imports=opsets, ir_version=ir_version, functions=functions)


def save(folder, *args, **kwargs):
    (path := folder / "model.onnx").write_bytes(model(*args, **kwargs).SerializeToString())
    return path


def load(folder, *args, **kwargs):
    return opreg.load(save(folder, *args, **kwargs))


def onnxruntime_session(source, is_optimised=True):
    """For a model or its path. Skips the test if ONNX Runtime is absent."""
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not is_optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    is_model = isinstance(source, onnx.ModelProto)
    return onnxruntime.InferenceSession(source.SerializeToString() if is_model else str(source), options)


def run_in_onnxruntime(source, feeds):
    return onnxruntime_session(source).run(None, feeds)
