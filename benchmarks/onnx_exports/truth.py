"""What ONNX Runtime sees in a model, and which of its tensors are sized by input values."""

from typing import Any

import numpy as np
import onnx
import onnxruntime

Tensors = dict[str, list[Any]]  # name -> [ONNX dtype, shape in run 0, shape in run 1, ...]

# The inputs whose values, not only their shapes, decide the shape of the outputs.
SIZING_INPUTS = {
    **dict.fromkeys(["NonZero", "Unique", "NonMaxSuppression", "Range", "ConstantOfShape", "If"], slice(None)),
    **dict.fromkeys(["Compress", "Expand", "OneHot", "Pad", "Reshape", "Split", "Tile", "TopK"], slice(1, 2)),
    "Loop": slice(2),
    "Resize": slice(2, None),
    "Slice": slice(1, None),
}


def start_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """Give a quiet, single-threaded session that runs each node as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def record_tensors(model: onnx.ModelProto, feeds: list[dict[str, Any]]) -> Tensors:
    """Give the dtype and shapes of each top-level node output that is a tensor, in the order of the nodes."""
    names = [name for node in model.graph.node for name in node.output if name]
    probe = onnx.load_from_string(model.SerializeToString())
    declared = {output.name for output in probe.graph.output}
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in declared)
    session = start_session(probe)
    tensors: Tensors = {}
    for name, *values in zip(names, *(session.run(names, feed) for feed in feeds), strict=True):
        if isinstance(values[0], np.ndarray):
            if len({value.ndim for value in values}) > 1:
                raise ValueError(f"the rank of {name} differs between runs")
            dtype = onnx.helper.np_dtype_to_tensor_dtype(values[0].dtype)
            tensors[name] = [int(dtype), *(list(value.shape) for value in values)]
    return tensors


def names_read(node: onnx.NodeProto) -> set[str]:
    """Give the node's inputs, with those that its bodies take from outer scopes."""
    return set(node.input).union(*(names_read(inner) for a in node.attribute for inner in a.g.node))


def find_origins(graph: onnx.GraphProto) -> list[str]:
    """Give the tensors at which the values of the graph's inputs first become sizes."""
    from_values = {value.name for value in graph.input}
    origins: list[str] = []
    for node in graph.node:
        outputs = [name for name in node.output if name]
        if from_values.intersection(node.input[SIZING_INPUTS.get(node.op_type, slice(0))]):
            origins += outputs
        if node.op_type not in ("Shape", "Size") and from_values & names_read(node):
            from_values.update(outputs)
    return origins
