"""The time from an ONNX file to its first result, and the peak memory, beside ONNX Runtime. Needs Linux.

    python first_result.py [NAME ...] [--scale X]

Each is measured in a new process, three times, and the least counts. A process first runs a model of one node, so that
neither library's imports count as time. They do count as memory.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import models
import more_models
import numpy as np

ALL = models.ALL | more_models.ALL


def run(who: str, path: str, feeds: dict[str, np.ndarray]) -> None:
    if who == "opreg":
        import opreg

        graph = opreg.load(path)
        graph.run(graph.outputs, feeds)
    else:
        import onnxruntime

        onnxruntime.InferenceSession(path).run(None, feeds)


def measure(who: str, path: str, folder: str) -> None:
    run(who, f"{folder}/one.onnx", {"x": np.ones(2, np.float32)})
    feeds = dict(np.load(f"{folder}/feeds.npz"))
    start = time.perf_counter()
    run(who, path, feeds)
    seconds = time.perf_counter() - start
    # `getrusage` would count the parent's memory.
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(json.dumps([seconds, int(kilobytes) / 1024]))


def main() -> None:
    import onnx.parser

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(ALL))
    parser.add_argument("--scale", type=float, default=1.0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        text = '<ir_version: 8, opset_import: ["": 17]> one (float[2] x) => (float[2] y) { y = Relu(x) }'
        onnx.save(onnx.parser.parse_model(text), f"{folder}/one.onnx")
        for name in args.names:
            path, feeds = ALL[name](np.random.default_rng(0), args.scale)
            np.savez(f"{folder}/feeds.npz", **feeds)
            commands = [[sys.executable, __file__, "--measure", who, path, folder] for who in ("opreg", "onnxruntime")]
            runs = [[json.loads(subprocess.check_output(command)) for command in commands] for _ in range(3)]
            (seconds, size), (their_seconds, their_size) = np.min(runs, axis=0)
            line = f"{name:20} {seconds:.2f} s, {seconds / their_seconds:.1f}x ONNX Runtime's;"
            print(line, f"{size:.0f} MiB, {size / their_size:.2f}x", flush=True)


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main()
