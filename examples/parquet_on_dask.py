"""Runs one traced function over a partitioned Parquet data set, on Dask's distributed scheduler.

    python examples/parquet_on_dask.py [FOLDER] [--scheduler ADDRESS]

Each file has a column `tokens` of lists of ids. Without a folder, a small data set is made up; without a scheduler,
two local worker processes run. It needs `pyarrow` and `dask[distributed]`.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from dask.distributed import Client, LocalCluster, progress

import opreg

VOCABULARY, WIDTH = 1000, 16


@opreg.function
def embed(table: Any, documents: Any) -> Any:
    """One vector per document: the sum of its tokens' embeddings."""
    return opreg.reduce_sum(opreg.gather(table, documents), axis=1)


def embed_file(path: Path, table: np.ndarray) -> np.ndarray:
    column = pq.read_table(path, columns=["tokens"])["tokens"]
    return embed(table, opreg.RaggedTensor.from_arrow(column))


def embed_on_cluster(client: Client, paths: list[Path], table: np.ndarray) -> np.ndarray:
    futures = client.map(embed_file, paths, table=client.scatter(table, broadcast=True))
    progress(futures)
    return np.concatenate(client.gather(futures))


def write_data_set(folder: Path, rows: int = 20_000, days: int = 8) -> None:
    rng = np.random.default_rng(0)
    lengths = rng.poisson(12, rows)
    tokens = opreg.RaggedTensor.from_row_lengths(rng.integers(VOCABULARY, size=lengths.sum()), lengths)
    pq.write_to_dataset(pa.table({"tokens": tokens, "day": rng.integers(days, size=rows)}), folder, ["day"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--scheduler", metavar="ADDRESS")
    options = parser.parse_args()
    table = np.random.default_rng(1).standard_normal((VOCABULARY, WIDTH), "float32")
    with tempfile.TemporaryDirectory() as scratch:
        if options.folder is None:
            write_data_set(Path(scratch))
        if not (paths := sorted(Path(options.folder or scratch).resolve().rglob("*.parquet"))):
            parser.error(f"{options.folder} holds no .parquet files")
        cluster = options.scheduler or LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
        with Client(cluster) as client:
            vectors = embed_on_cluster(client, paths, table)
        if not options.scheduler:
            cluster.close()
        is_same = np.array_equal(vectors, np.concatenate([embed_file(path, table) for path in paths]))
    print(f"\n{len(vectors)} documents from {len(paths)} files; equal to the result of one process: {is_same}")


if __name__ == "__main__":
    main()
