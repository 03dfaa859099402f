"""What a plug-in's own tests do. Run it once the package is installed."""

from pathlib import Path

import numpy as np

import opreg

rng = np.random.default_rng(0)
SAMPLES = {
    "Frame": [{"x": rng.standard_normal((2, 5)), "width": 3}],
    "OverlapAdd": [{"frames": rng.standard_normal((2, 4, 3))}],
    "Saturate": [{"x": rng.standard_normal((2, 3))}],
}

for op, samples in SAMPLES.items():
    for sample in samples:
        print(opreg.testing.check_op(op, **sample))
opreg.testing.check_compatibility(Path(__file__).with_name("op_history.jsonl"), SAMPLES)
print(opreg.testing.fuzz(SAMPLES, graphs=10))

# The plan fuses the nodes on either side of Saturate, which writes over its input and is called with no check.
signal = rng.standard_normal((64, 1024)).astype(np.float32)
print(opreg.explain(lambda x: opreg.tanh(opreg.raw_ops.Saturate(opreg.exp(x * 2 + 1)) * 3 - 1), signal))
