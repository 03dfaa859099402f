"""Each large copy's share of the machine's memory bandwidth, and what an embedding bag allocates.

    python -m benchmarks.memory

The bandwidth is that of plain copies far larger than the caches, on as many threads as opreg uses, timed in turn with
each case. Both sides count the bytes that must be read and written, and not the rest of the cache lines they lie in.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import opreg

from .kernels import draw_data, draw_splits, peak_bytes, rng, seconds

COPIED_BYTES = 512 << 20


def ragged(*levels):
    """Rows of int32, given their count and then the mean length at each level."""
    splits = [draw_splits(*levels[:2])]
    for length in levels[2:]:
        splits.append(draw_splits(splits[-1][-1], length))
    return opreg.RaggedTensor.from_nested_row_splits(draw_data("int32", splits[-1][-1]), splits)


def size(x):
    return sum(map(size, [x.flat_values, *x.nested_row_splits])) if isinstance(x, opreg.RaggedTensor) else x.nbytes


def copies():
    """Name, call, and the bytes that it reads beside one copy of its result."""

    def gather(params, limit, shape, function=opreg.gather, **options):
        ids = rng.integers(limit, size=shape)
        return lambda: function(params, ids, **options), ids.nbytes

    yield "gather_rows", *gather(draw_data("f", 100_000, 64), 100_000, 200_000)
    yield "gather_scalars", *gather(draw_data("f", 1_000_000), 1_000_000, 1_000_000)
    yield "gather_axis1", *gather(draw_data("f", 256, 1000, 16), 1000, 300, axis=1)
    yield "batch_gather", *gather(draw_data("f", 512, 512, 32), 512, (512, 128), batch_dims=1)
    yield "gather_nd", *gather(draw_data("f", 512, 512, 8), 512, (500_000, 2), opreg.gather_nd)
    yield "ragged_gather", *gather(ragged(200_000, 12), 200_000, 200_000)
    yield "ragged_gather_nested", *gather(ragged(20_000, 10, 12), 20_000, 20_000)
    rows = ragged(50_000, 12)
    yield "ragged_pad", lambda: rows.to_tensor(shape=[None, 32]), size(rows) - 50_000 * 32 * 4  # Padding is not read.


def bandwidth_shares():
    threads = opreg.get_num_threads()
    source, target = np.ones((2, threads, COPIED_BYTES // threads), "uint8")
    with ThreadPoolExecutor(threads) as pool:
        for name, call, other_bytes in copies():
            ours, plain = seconds([call, lambda: list(pool.map(np.copyto, target, source))])
            rate, bandwidth = (2 * size(call()) + other_bytes) / ours / 1e9, 2 * source.nbytes / plain / 1e9
            print(f"{name:22} {rate:5.1f} GB/s of {bandwidth:5.1f} GB/s: {rate / bandwidth:4.0%}")


def bag_allocation():
    opreg.set_buffer_cache_limit(0)
    table, splits = draw_data("f", 100_000, 64), draw_splits(8192, 24)
    bags = opreg.RaggedTensor.from_row_splits(rng.integers(100_000, size=splits[-1]), splits)
    bag = opreg.function(lambda table, bags: opreg.reduce_sum(opreg.gather(table, bags), axis=1))
    output = bag(table, bags).nbytes
    print(f"embedding_bag allocates {peak_bytes(lambda: bag(table, bags)) / output:.2f}x its output, with reuse off")


if __name__ == "__main__":
    bandwidth_shares()
    bag_allocation()
