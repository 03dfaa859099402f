"""Builds, differentiates, checks and runs a long chain of nodes at two sizes.

    python benchmarks/large_graph.py [NODES]

A growth near 10 is linear. Where TensorFlow is installed, it builds the same graph in the same run.
"""

import importlib.util
import sys
import time

import numpy as np

import opreg

NODES_PER_LAYER = 4


def build(lib, placeholder, nodes):
    x, ids = placeholder("float32", [None, 8]), placeholder("int32", [None])
    y = x = lib.gather(x, ids)
    w = placeholder("float32", [8, 8])
    for _ in range(nodes // NODES_PER_LAYER):
        y = lib.tanh(lib.matmul(y, w) * x + y)
    return lib.reduce_sum(y), w


def with_opreg(nodes):
    """Seconds per stage."""
    times, start = {}, time.perf_counter()

    def lap(stage):
        nonlocal start
        times[stage], start = time.perf_counter() - start, time.perf_counter()

    with opreg.Graph() as graph:
        loss, w = build(opreg, opreg.placeholder, nodes)
    lap("build and infer")
    assert not opreg.check(graph)
    lap("check")
    (gradient,) = opreg.gradients(loss, [w])
    lap("differentiate")
    feeds = dict(zip(graph.inputs, [np.ones((4, 8), "f"), [3, 0], np.eye(8, dtype="f") / 8], strict=True))
    graph.run([loss, gradient], feeds)
    lap("plan and run")
    graph.run([loss, gradient], feeds)
    lap("run again")
    return times


def with_tensorflow(nodes):
    import tensorflow as tf

    start = time.perf_counter()
    with tf.Graph().as_default():
        build(tf, tf.compat.v1.placeholder, nodes)
    return time.perf_counter() - start


def main():
    nodes = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    small, large = with_opreg(nodes // 10), with_opreg(nodes)
    for stage, seconds in large.items():
        print(f"{stage:16} {seconds:6.2f} s for {nodes:,} nodes, {seconds / small[stage]:4.1f}x a tenth of them")
    if importlib.util.find_spec("tensorflow"):
        seconds = with_tensorflow(nodes)
        print(f"TensorFlow builds in {seconds:.1f} s, {seconds / large['build and infer']:.1f}x opreg's time")


if __name__ == "__main__":
    main()
