"""From MiniLM's file to its first result, in opreg and in ONNX Runtime, each in fresh processes. Linux only.

    python benchmarks/loading.py

The times are the least of several runs, in seconds of CPU on one thread. Importing the libraries is timed apart.
"""

import json
import os
import resource
import subprocess
import sys
import time

RUNS = 5


def measure(library, path):
    import numpy as np

    ids = 1000 + np.arange(32)[None]
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    marks = [time.process_time()]
    if library == "opreg":
        import onnx  # noqa: F401

        import opreg

        opreg.set_num_threads(1)
        marks.append(time.process_time())
        model = opreg.load(path)
        marks.append(time.process_time())
        model.call(feeds)
    else:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        marks.append(time.process_time())
        session = onnxruntime.InferenceSession(path, options)
        marks.append(time.process_time())
        session.run(None, feeds)
    marks.append(time.process_time())
    return [*np.diff(marks), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]


def main():
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    print(f"{'':12}{'import':>10}{'load':>10}{'first run':>10}{'peak MB':>10}")
    for library in "onnxruntime", "opreg":
        runs = [
            json.loads(subprocess.check_output([sys.executable, __file__, library, path], env=env)) for _ in range(RUNS)
        ]
        *seconds, peak = map(min, zip(*runs, strict=True))
        print(f"{library:12}{''.join(f'{s:10.2f}' for s in seconds)}{peak:10.0f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(*sys.argv[1:])))
    else:
        main()
