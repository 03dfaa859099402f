"""Serves MatMul on another device: here a pool of threads, where yours might be a GPU or a remote machine.

A kernel takes and returns NumPy arrays on any device, so it moves the data there and back itself.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import opreg

WORKERS = 2
pool = ThreadPoolExecutor(WORKERS)


@opreg.kernel("MatMul", device="POOL", types={"T": ["float32", "float64"]})
def pooled_matmul(a, b, *, transpose_a, transpose_b):
    a, b = a.T if transpose_a else a, b.T if transpose_b else b
    return np.concatenate(list(pool.map(lambda rows: rows @ b, np.array_split(a, WORKERS))))


with opreg.Graph() as g:
    x = opreg.placeholder("float32", "[batch,3]", name="x")
    y = opreg.tanh(opreg.matmul(x, np.ones((3, 2), np.float32)))
feeds = {x: [[0.1, 0.2, 0.3], [0, 0, -1]]}

with opreg.use_kernels(device="POOL"):  # Tanh has no kernel there, and stays on the CPU.
    print(opreg.explain(g, y, feeds))
    print(g.run(y, feeds))

rng = np.random.default_rng(0)
print(opreg.testing.check_op("MatMul", a=rng.random((5, 3)), b=rng.random((3, 2))))
