"""Runs stored ONNX graphs on opreg and on ONNX Runtime, and compares the outputs.

    python benchmarks/onnx_runs.py FOLDER... [--models NAME...]

A folder holds NAME.onnx.gz with NAME.truth.json.gz, as `benchmarks.onnx_exports` writes them. Missing weights and
all inputs are random. Exits with 1 if any model fails or differs.
"""

import argparse
import gzip
import json
import math
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

import opreg

TOLERANCE = 1e-3  # Of the largest magnitude in the output.


def with_weights(model: onnx.ModelProto, random: np.random.Generator) -> onnx.ModelProto:
    for tensor in model.graph.initializer:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            shape = tuple(tensor.dims)
            scale = math.sqrt(math.prod(shape[1:]) if len(shape) > 2 else shape[0])
            # A vector may be a variance.
            values = random.normal(size=shape) / scale if len(shape) > 1 else random.uniform(0.5, 1, shape)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float32), tensor.name))
        elif tensor.data_type == onnx.TensorProto.INT8 and len(tensor.dims) > 1:
            # Without VNNI, ONNX Runtime's sums of 8-bit products saturate unless the weights have 7 bits.
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) // 2, tensor.name))
    return model


def random_feeds(graph: opreg.Graph, sizes: dict[str, int], random: np.random.Generator) -> dict[str, Any]:
    feeds = {}
    for tensor in graph.inputs:
        shape = [
            dim if isinstance(dim, int) else opreg.shapes.evaluate(dim, {s: sizes[s.name] for s in dim.symbols})
            for dim in tensor.shape
        ]
        if "mask" in tensor.name:
            values = np.ones(shape)
        else:
            values = random.normal(size=shape) if tensor.dtype.kind == "f" else random.integers(1, 3, shape)
        feeds[tensor.name] = np.asarray(values, tensor.dtype)
    return feeds


def difference(actual: np.ndarray, expected: np.ndarray) -> float:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return math.inf
    actual, expected = (np.nan_to_num(x.astype(float), nan=1e30, posinf=1e30, neginf=-1e30) for x in (actual, expected))
    return float(np.abs(actual - expected).max(initial=0) / max(np.abs(expected).max(initial=0), 1e-6))


def compare(path: Path, sizes: dict[str, int]) -> tuple[float, float]:
    """The largest difference, and the seconds of opreg's first run."""
    graph = opreg.load(path)
    feeds = random_feeds(graph, sizes, np.random.default_rng(1))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 3
    options.intra_op_num_threads = 1
    expected = onnxruntime.InferenceSession(path, options).run(None, feeds)
    start = time.perf_counter()
    actual = graph.run(graph.outputs, feeds)
    seconds = time.perf_counter() - start
    return max(map(difference, actual, expected)), seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--models", nargs="+")
    args, agreed, total = parser.parse_args(), 0, 0
    for stored in sorted(path for folder in args.folders for path in folder.glob("*.onnx.gz")):
        name = stored.name.partition(".")[0]
        if args.models and name not in args.models:
            continue
        total += 1
        truth = json.loads(gzip.decompress(stored.with_name(f"{name}.truth.json.gz").read_bytes()))
        model = with_weights(onnx.load_from_string(gzip.decompress(stored.read_bytes())), np.random.default_rng(0))
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model, path := Path(folder, "model.onnx"))
            try:
                largest, seconds = compare(path, truth["bindings"][0])
            except opreg.errors.OpError as error:
                print(f"{name:<26}fails: {error}", flush=True)
                continue
        agreed += largest <= TOLERANCE
        print(f"{name:<26}differs by {largest:.1e} ({seconds:.1f} s)", flush=True)
    print(f"{agreed} of {total} agree within {TOLERANCE}")
    return int(agreed < total)


if __name__ == "__main__":
    sys.exit(main())
