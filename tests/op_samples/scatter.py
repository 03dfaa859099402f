import numpy as np

rng = np.random.default_rng(0)
WRITES = [
    {"indices": [[3], [0], [3]], "updates": rng.standard_normal((3, 2))},
    {"indices": [[3, 1], [0, 0], [3, 1]], "updates": rng.standard_normal(3)},
]

SAMPLES = {"ScatterNd": [{**write, "shape": [4, 2]} for write in WRITES]} | {
    f"TensorScatter{kind}": [{**write, "tensor": rng.standard_normal((4, 2))} for write in WRITES]
    for kind in ("Add", "Sub", "Update")
}
