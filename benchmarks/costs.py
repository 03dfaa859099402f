"""The peak that `opreg cost` predicts, against measured runs; and the time of the commands on an 80-layer decoder.

    python -m benchmarks.costs [memory | time]

Linux only.

Each run is in a fresh process, on one thread, after one at the smallest sizes that prepares the weights. Its peak is
how far the resident memory rises, with the inputs. ONNX Runtime has its default optimisations, and no arena.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import opreg

RUNS = "rewrite=False", "default", "onnxruntime"


class Builder:
    """`b.Add(x, y)` adds a node. Unless it `has_weights`, they are in a file that does not exist."""

    def __init__(self, has_weights):
        self.has_weights, self.nodes, self.stored, self.inputs = has_weights, [], [], []
        self.rng = np.random.default_rng(0)

    def input(self, name, shape, dtype=onnx.TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def constant(self, value):
        self.stored.append(numpy_helper.from_array(np.asarray(value), f"stored_{len(self.stored)}"))
        return self.stored[-1].name

    def weight(self, *shape):
        if self.has_weights:
            return self.constant(self.rng.standard_normal(shape, np.float32) / 20)
        tensor = onnx.TensorProto(name=f"stored_{len(self.stored)}", dims=shape, data_type=onnx.TensorProto.FLOAT)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="absent.bin")
        self.stored.append(tensor)
        return tensor.name

    def __getattr__(self, op):
        def add(*inputs, **attrs):
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            name = f"{op}_{len(self.nodes)}"
            self.nodes.append(helper.make_node(op, names, [name], name, **attrs))
            return name

        return add

    def save(self, path, outputs):
        results = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "model", self.inputs, results, self.stored)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10), path)
        return path


def decoder(path, layers, width, heads, positions=4096, has_weights=True):
    """Llama's architecture with a cache, unfused and with its shape arithmetic, as PyTorch's exporter writes it."""
    b, size, one = Builder(has_weights), width // heads, np.float32(1)
    x = b.Gather(b.weight(1000, width), b.input("input_ids", ["batch", "seq"], onnx.TensorProto.INT64))
    caches = [b.input(f"past_{number}", ["batch", heads, "past", size]) for number in range(2 * layers)]
    past = b.Gather(b.Shape(caches[0]), 2)
    end = b.Add(past, b.Gather(b.Shape(x), 1))
    places = b.Range(past, end, 1)
    cos, sin = (b.Gather(b.weight(positions, size), places) for _ in range(2))
    mask = b.Where(b.Greater(b.Range(0, end, 1), b.Unsqueeze(places, [1])), -1e9 * one, 0 * one)

    def normalised(x):
        mean = b.ReduceMean(b.Pow(x, 2 * one), axes=[-1])
        return b.Mul(b.Div(x, b.Sqrt(b.Add(mean, 1e-5 * one))), b.weight(width))

    def reshaped(y, x, *tail):
        leading = [b.Unsqueeze(b.Gather(b.Shape(x), axis), [0]) for axis in (0, 1)]
        return b.Reshape(y, b.Concat(*leading, tail, axis=0))

    def by_head(x):
        return b.Transpose(reshaped(b.MatMul(x, b.weight(width, width)), x, heads, size), perm=[0, 2, 1, 3])

    def turned(x):
        halves = b.Neg(b.Slice(x, [size // 2], [size], [3])), b.Slice(x, [0], [size // 2], [3])
        return b.Add(b.Mul(x, cos), b.Mul(b.Concat(*halves, axis=3), sin))

    presents = []
    for past_key, past_value in zip(caches[::2], caches[1::2], strict=True):
        h = normalised(x)
        key, value = b.Concat(past_key, turned(by_head(h)), axis=2), b.Concat(past_value, by_head(h), axis=2)
        scores = b.Mul(b.MatMul(turned(by_head(h)), b.Transpose(key, perm=[0, 1, 3, 2])), size**-0.5 * one)
        mixed = b.Transpose(b.MatMul(b.Softmax(b.Add(scores, mask)), value), perm=[0, 2, 1, 3])
        x = b.Add(x, b.MatMul(reshaped(mixed, x, width), b.weight(width, width)))
        h = normalised(x)
        gate, up = (b.MatMul(h, b.weight(width, 3 * width)) for _ in range(2))
        x = b.Add(x, b.MatMul(b.Mul(b.Mul(gate, b.Sigmoid(gate)), up), b.weight(3 * width, width)))
        presents += [key, value]
    return b.save(path, [b.MatMul(normalised(x), b.weight(width, 1000)), *presents])


def resnet(path):
    b = Builder(has_weights=True)

    def conv(x, channels, filters, stride=1):
        return b.Conv(x, b.weight(filters, channels, 3, 3), b.weight(filters), pads=[1] * 4, strides=[stride] * 2)

    x, channels = b.input("image", ["batch", 3, "height", "width"]), 3
    for filters in 32, 64, 128:
        x, channels = b.Relu(conv(x, channels, filters, 2)), filters
        x = b.Relu(b.Add(x, conv(b.Relu(conv(x, filters, filters)), filters, filters)))
    return b.save(path, [b.MatMul(b.Flatten(b.GlobalAveragePool(x)), b.weight(channels, 10))])


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(path, run, sizes):
    opreg.set_num_threads(1)
    opreg.set_buffer_cache_limit(0)
    model, session = opreg.load(path), None
    if run == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        session = onnxruntime.InferenceSession(path, options)

    def call(sizes):
        shapes = {x: [dim if isinstance(dim, int) else dim.evaluate(sizes) for dim in x.shape] for x in model.inputs}
        feeds = {x.name: np.ones(shape, x.dtype) for x, shape in shapes.items()}
        return session.run(None, feeds) if session else model.run(model.outputs, feeds, rewrite=run == "default")

    call(dict.fromkeys(sizes, 2))
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the highest so far.
    before = resident("VmRSS")
    call(sizes)
    return resident("VmHWM") - before


def compare_memory(folder):
    from huggingface_hub import hf_hub_download

    minilm = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    small = decoder(f"{folder}/decoder.onnx", layers=4, width=256, heads=8)
    cases = [
        ("MiniLM", minilm, {"batch_size": 8, "sequence_length": 256}),
        ("decoder, prompt", small, {"batch": 4, "seq": 512, "past": 0}),
        ("decoder, one token", small, {"batch": 8, "seq": 1, "past": 1000}),
        ("ResNet", resnet(f"{folder}/resnet.onnx"), {"batch": 16, "height": 224, "width": 224}),
    ]
    # The threshold makes freed arrays leave the process.
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_MMAP_THRESHOLD_": "65536"}
    print(f"{'MB':20}{'predicted':>15}" + "".join(f"{run:>15}" for run in RUNS))
    for name, path, sizes in cases:
        peaks = [opreg.analysis.cost(path).at(**sizes).peak_bytes]
        for run in RUNS:
            command = [sys.executable, "-m", __spec__.name, path, run, json.dumps(sizes)]
            peaks.append(int(subprocess.check_output(command, env=env)))
        print(f"{name:20}" + "".join(f"{peak / 1e6:15.0f}" for peak in peaks))


def time_commands(folder):
    old, new = (decoder(f"{folder}/{n}.onnx", 80, 8192, 64, positions=n, has_weights=False) for n in (4096, 2048))
    print(f"an 80-layer decoder of {len(onnx.load(old, load_external_data=False).graph.node)} nodes")
    for command in (
        ["check", old, "--gate", "--accepts", "past + seq <= 4096", "--github"],
        ["check", new, "--gate", "--accepts", "1 <= seq <= 4096", "--github"],
        ["cost", old],
        ["cost", old, "--at", "seq=512", "past=0", "--fit=400GB", "--solve=batch"],
        ["diff", old, new],
    ):
        started, before = time.perf_counter(), sum(os.times()[2:4])
        done = subprocess.run([sys.executable, "-m", "opreg", *command], capture_output=True, text=True)
        seconds = sum(os.times()[2:4]) - before
        print(f"{command[0]}: {seconds:.1f} s of CPU, {time.perf_counter() - started:.1f} s in all")
        print(done.stdout + done.stderr)


if __name__ == "__main__":
    if len(sys.argv) == 4:
        print(measure(sys.argv[1], sys.argv[2], json.loads(sys.argv[3])))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for part in sys.argv[1:] or ["memory", "time"]:
                {"memory": compare_memory, "time": time_commands}[part](scratch)
