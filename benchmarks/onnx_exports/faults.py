"""Seeded one-node edits of a model, kept only if ONNX Runtime fails on them at every binding."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numpy as np
import onnx

from .truth import Tensors, start_session

Edit = dict[str, Any]
FAULTS_PER_MODEL = 7
TRIES_PER_KIND = 12


def constants_of(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            tensors[node.output[0]] = node.attribute[0].t
    return {name: onnx.numpy_helper.to_array(tensor) for name, tensor in tensors.items()}


def candidates(
    graph: onnx.GraphProto, tensors: Tensors, rng: random.Random
) -> Iterator[tuple[str, onnx.NodeProto, Edit]]:
    """Give (kind, node, edit) for the slips that a model's author might make."""
    constants = constants_of(graph)
    weights = {tensor.name for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT}
    targets = {node.input[1] for node in graph.node if node.op_type == "Reshape"}
    ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in graph.input}
    ranks |= {name: array.ndim for name, array in constants.items()}
    ranks |= {name: len(record[1]) for name, record in tensors.items()}

    def other_axis(axis: int, rank: int) -> int:
        return (axis + rng.randrange(1, rank)) % rank

    def bumped(dims: list[int]) -> list[int]:
        axis = rng.choice([axis for axis, dim in enumerate(dims) if dim > 0])
        return [dim + (index == axis) for index, dim in enumerate(dims)]

    for node in graph.node:
        attrs = {a.name: a for a in node.attribute}
        rank = ranks.get(node.input[0], 0) if node.input else 0
        if node.op_type == "Transpose" and "perm" in attrs and rank > 1:
            perm, first = list(attrs["perm"].ints), rng.randrange(rank)
            second = other_axis(first, rank)
            perm[first], perm[second] = perm[second], perm[first]
            yield "transpose_perm", node, {"attribute": "perm", "value": perm}
        elif node.op_type in ("Concat", "Gather") and rank > 1:
            axis = other_axis(attrs["axis"].i if "axis" in attrs else 0, rank)
            yield f"{node.op_type.lower()}_axis", node, {"attribute": "axis", "value": axis}
        elif node.op_type == "MatMul":
            yield "matmul_swap", node, {"swap": [0, 1]}
        for index, name in enumerate(node.input):
            if name not in constants or not constants[name].ndim:
                continue
            array = constants[name]
            is_target = node.op_type == "Reshape" or (node.op_type == "Concat" and node.output[0] in targets)
            if name in weights and array.size > 1 and node.op_type != "Resize":  # Zeroed scales fail by value.
                yield "weight_dim", node, {"input": index, "dims": bumped(list(array.shape))}
            elif is_target and array.dtype == np.int64 and array.ndim == 1 and (array > 0).any():
                yield "reshape_target", node, {"input": index, "value": bumped(array.tolist())}
            elif node.op_type == "Unsqueeze" and index == 1 and array.size == 1 and rank:
                yield "unsqueeze_axis", node, {"input": 1, "value": [other_axis(array.item(), rank + 1)]}


def edited(model: onnx.ModelProto, node_name: str, edit: Edit) -> onnx.ModelProto:
    result = onnx.load_from_string(model.SerializeToString())
    node = next(node for node in result.graph.node if node.name == node_name)
    if "swap" in edit:
        node.input[:2] = node.input[1::-1]
    elif "attribute" in edit:
        attrs = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        attrs[edit["attribute"]] = edit["value"]
        node.CopyFrom(onnx.helper.make_node(node.op_type, node.input, node.output, node.name, **attrs))
    else:
        array = np.zeros(edit["dims"], np.float32) if "dims" in edit else np.array(edit["value"], np.int64)
        node.input[edit["input"]] = "edited_input"
        result.graph.initializer.append(onnx.numpy_helper.from_array(array, "edited_input"))
    return result


def shape_failure(model: onnx.ModelProto, feeds: list[dict[str, Any]]) -> str | None:
    """Say where ONNX Runtime fails, if it does so on every feed and never for an index's value."""
    messages = []
    try:
        session = start_session(model)
    except Exception as error:  # ONNX Runtime's errors have no narrower base class.
        return f"fails to load: {' '.join(str(error).split())[:200]}"
    for feed in feeds:
        try:
            session.run(None, feed)
        except Exception as error:
            messages.append(str(error))
    by_index = re.compile("out of data bounds|out of range value|invalid ind(ex|ice)", re.IGNORECASE)
    if len(messages) < len(feeds) or any(map(by_index.search, messages)):
        return None
    place = re.search(r"running (\w+) node\. Name:'([^']*)'", messages[0])
    return f"fails in {place[1]} {place[2]}" if place else f"fails: {messages[0][:200]}"


def find_faults(
    name: str, model: onnx.ModelProto, feeds: list[dict[str, Any]], tensors: Tensors
) -> list[dict[str, Any]]:
    """Give faults of as many kinds as the model allows."""
    rng = random.Random(name)
    node_names = [node.name for node in model.graph.node]
    by_kind = defaultdict(list)
    for kind, node, edit in candidates(model.graph, tensors, rng):
        if node.name and node_names.count(node.name) == 1:
            by_kind[kind].append({"model": name, "kind": kind, "node": node.name, "edit": edit})
    samples = [rng.sample(faults, min(len(faults), TRIES_PER_KIND)) for faults in by_kind.values()]

    def failing(sample: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for fault in sample:
            if error := shape_failure(edited(model, fault["node"], fault["edit"]), feeds):
                yield fault | {"error": error}

    found: list[dict[str, Any]] = []
    for one_of_each_kind in zip_longest(*map(failing, samples)):
        found += filter(None, one_of_each_kind)
        if len(found) >= FAULTS_PER_MODEL:
            break
    return found[:FAULTS_PER_MODEL]
