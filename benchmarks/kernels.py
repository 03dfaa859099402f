"""Sweeps the C kernels over sizes, slice widths, dtypes and index distributions.

    python benchmarks/kernels.py [FAMILY ...] [--threads N]

Each case is an eager op call, checked and then timed in turn with NumPy and, where it is installed, PyTorch. A ratio
is the best peer's time over opreg's. `scaling` instead shows what ten times the indices cost in time and memory.
"""

import argparse
import importlib.util
import itertools
import statistics
import time
import tracemalloc
from functools import partial

import numpy as np

import opreg
from opreg import raw_ops

if torch := importlib.util.find_spec("torch"):
    import torch

rng = np.random.default_rng(0)
ELEMENTS = [50_000, 5_000_000]
SKEWS = ["uniform", "zipf"]


def draw_ids(count, limit, skew):
    return rng.integers(limit, size=count) if skew == "uniform" else (rng.zipf(1.2, count) - 1) % limit


def draw_data(dtype, *shape):
    return rng.integers(100, size=shape).astype(dtype)


def draw_splits(rows, mean_length):
    return np.concatenate([[0], np.cumsum(rng.geometric(1 / (mean_length + 1), rows) - 1)])


def positions(splits, rows):
    starts, lengths = splits[rows], splits[rows + 1] - splits[rows]
    ends = np.cumsum(lengths)
    return np.repeat(starts - ends + lengths, lengths) + np.arange(ends[-1])


def gather(elements, width, dtype, skew):
    rows = elements // width
    params, ids = draw_data(dtype, rows, width), draw_ids(rows, rows, skew)
    return (
        partial(raw_ops.Gather, params=params, indices=ids),
        partial(params.take, ids, 0),
        torch and partial(torch.index_select, torch.from_numpy(params), 0, torch.from_numpy(ids)),
    )


def gather_columns(elements, picks, dtype):
    params, ids = draw_data(dtype, elements // (2 * picks), 2 * picks), draw_ids(picks, 2 * picks, "uniform")
    return (
        partial(raw_ops.BatchGather, DATA=params, INDICES=ids),
        partial(params.take, ids, 1),
        torch and partial(torch.index_select, torch.from_numpy(params), 1, torch.from_numpy(ids)),
    )


def gather_nd(elements, width, skew):
    rows = elements // width
    params = draw_data("float32", 16, rows // 16, width)
    ids = np.stack([draw_ids(rows, limit, skew) for limit in params.shape[:2]], axis=1)
    return (
        partial(raw_ops.GatherNd, params=params, indices=ids),
        lambda: params.reshape(-1, width).take(np.ravel_multi_index(ids.T, params.shape[:2]), 0),
        torch and partial(torch.from_numpy(params).__getitem__, torch.from_numpy(ids).unbind(1)),
    )


def ragged_gather(elements, length, dtype):
    splits = draw_splits(elements // length, length)
    values, ids = draw_data(dtype, splits[-1]), draw_ids(len(splits) - 1, len(splits) - 1, "uniform")
    inputs = {"params_nested_splits": [splits], "params_dense_values": values, "indices": ids}
    return lambda: raw_ops.RaggedGather(**inputs, OUTPUT_RAGGED_RANK=1)[1], lambda: values.take(positions(splits, ids))


def ragged_pad(elements, length, dtype):
    splits, width = draw_splits(elements // (2 * length), length), 2 * length
    values = draw_data(dtype, splits[-1])
    inputs = {"shape": np.array([-1, width]), "values": values, "default_value": np.zeros((), dtype)}

    def with_numpy():
        inside = np.arange(width) < np.diff(splits)[:, None]
        return np.where(inside, values.take(splits[:-1, None] + np.arange(width), mode="clip"), 0)

    pad = partial(raw_ops.RaggedTensorToTensor, row_partition_tensors=[splits], row_partition_types=["ROW_SPLITS"])
    return partial(pad, **inputs), with_numpy


def segment_sum(elements, width, dtype, skew):
    rows = elements // width
    data, ids = draw_data(dtype, rows, width), draw_ids(rows, rows // 4, skew)

    def with_numpy():
        out = np.zeros((rows // 4, width), dtype)
        np.add.at(out.squeeze(), ids, data.squeeze())
        return out

    def with_torch():
        terms = torch.from_numpy(data)
        return terms.new_zeros(rows // 4, width).index_add_(0, torch.from_numpy(ids), terms)

    ours = partial(raw_ops.UnsortedSegmentSum, data=data, segment_ids=ids, num_segments=np.array(rows // 4))
    return ours, with_numpy, torch and with_torch


def ragged_reduce(elements, width, length, reduction):
    splits = draw_splits(max(elements // (width * length), 1), length - 1)
    splits += np.arange(len(splits))  # `reduceat` cannot do empty rows.
    values, ufunc = draw_data("float32", splits[-1], width), {"sum": np.add, "max": np.maximum}[reduction]
    ours = partial(raw_ops.RaggedReduce, values=values, row_splits=splits, reduction=reduction)
    return ours, partial(ufunc.reduceat, values, splits[:-1])


def embedding_bag(elements, width, dtype, skew):
    splits = draw_splits(elements // (width * 16), 15)
    splits += np.arange(len(splits))
    table, ids = draw_data(dtype, splits[-1], width), draw_ids(splits[-1], splits[-1], skew)
    bag = torch and partial(torch.nn.functional.embedding_bag, mode="sum", include_last_offset=True)
    return (
        partial(raw_ops.GatherReduce, params=table, indices=ids, row_splits=splits, reduction="sum"),
        lambda: np.add.reduceat(table.take(ids, 0), splits[:-1]),
        torch and partial(bag, *map(torch.from_numpy, (ids, table, splits))),
    )


SWEEPS = {
    gather: ([1, 3, 16, 100, 1024], ["uint8", "float32", "float64"], SKEWS),
    gather_columns: ([2, 30, 1000], ["uint8", "float32"]),
    gather_nd: ([1, 8, 100], SKEWS),
    ragged_gather: ([2, 30, 1000], ["uint8", "int32", "float64"]),
    ragged_pad: ([2, 30, 1000], ["uint8", "int32", "float64"]),
    segment_sum: ([1, 3, 16, 100, 1024], ["float32", "int64"], SKEWS),
    ragged_reduce: ([1, 3, 64], [4, 1000], ["sum", "max"]),
    embedding_bag: ([4, 16, 50, 128, 512], ["float32", "float64"], SKEWS),
}


def seconds(calls):
    """For each call, the best of three rounds' median times."""

    def burst(call):
        time.sleep(0.01)  # Lets the last contender's threads stop spinning.
        times, end = [], time.perf_counter() + 0.01
        while len(times) < 3 or time.perf_counter() < end:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    return np.min([[burst(call) for call in calls] for _ in range(3)], axis=0)


def sweep(family):
    ratios = []
    for case in itertools.product(ELEMENTS, *SWEEPS[family]):
        calls = [call for call in family(*case) if call]
        np.testing.assert_allclose(calls[0](), calls[1](), rtol=1e-4)
        ours, *peers = seconds(calls)
        ratios.append(min(peers) / ours)
        print(f"  {' '.join(map(str, case)):32} {ours * 1e6:9,.1f} us {ratios[-1]:6.2f}x", flush=True)
    print(f"{family.__name__}: worst {min(ratios):.2f}x, geometric mean {statistics.geometric_mean(ratios):.2f}x")


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling():
    table, splits = draw_data("float32", 100_000, 16), draw_splits(100_000, 12)
    ragged = {"params_nested_splits": [splits], "params_dense_values": draw_data("int32", splits[-1])}
    for op, inputs in {"Gather": {"params": table}, "RaggedGather": {**ragged, "OUTPUT_RAGGED_RANK": 1}}.items():
        picks = [draw_ids(count, 100_000, "uniform") for count in (200_000, 2_000_000)]
        calls = [partial(getattr(raw_ops, op), indices=indices, **inputs) for indices in picks]
        (quick, slow), (small, large) = seconds(calls), map(peak_bytes, calls)
        print(f"{op}: ten times the indices cost {slow / quick:.1f}x the time and {large / small:.1f}x the memory")


def main():
    jobs = {family.__name__: partial(sweep, family) for family in SWEEPS} | {"scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=", ".join(jobs))
    parser.add_argument("--threads", type=int, default=opreg.get_num_threads())
    options = parser.parse_args()
    if unknown := set(options.families) - set(jobs):
        parser.error(f"unknown family {unknown.pop()!r}")
    opreg.set_num_threads(options.threads)
    if torch:
        torch.set_num_threads(options.threads)
    for name in options.families or jobs:
        jobs[name]()


if __name__ == "__main__":
    main()
