"""What a plug-in's own tests do. Run it once the package is installed."""

from pathlib import Path

import numpy as np

import opreg

rng = np.random.default_rng(0)
SAMPLES = {
    "Frame": [{"x": rng.standard_normal((2, 5)), "width": 3}],
    "OverlapAdd": [{"frames": rng.standard_normal((2, 4, 3))}],
}

for op, samples in SAMPLES.items():
    for sample in samples:
        print(opreg.testing.check_op(op, **sample))
opreg.testing.check_compatibility(Path(__file__).with_name("op_history.jsonl"), SAMPLES)
print(opreg.testing.fuzz(SAMPLES, graphs=10))
