"""The n best tokenisations of each sentence under a unigram model, picked by a ragged `batch_dims` gather.

The candidates have the shape `[sentences,(candidates),(pieces)]`: sentences differ in how many ways they can be cut,
and those ways in how many pieces they have. A sentence with fewer than n candidates gives all that it has.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

import opreg

# Made-up counts of each piece.
COUNTS = {"un": 40, "do": 60, "undo": 9, "able": 30, "doable": 2, "a": 90, "ble": 3, "no": 50, "table": 20, "not": 45}
SENTENCES = ["undoable", "notable", "a", "xyz"]


def tokenisations(text: str) -> Iterator[list[int]]:
    """Every way to cut `text` into known pieces, as their ids."""
    if not text:
        yield []
    for number, piece in enumerate(COUNTS):
        if text.startswith(piece):
            yield from ([number, *rest] for rest in tokenisations(text[len(piece) :]))


@opreg.function
def n_best(candidates: Any, log_probabilities: Any, n: int) -> tuple[Any, Any]:
    """The best candidates of each sentence, and the probability of each given its sentence."""
    scores = opreg.reduce_sum(opreg.gather(log_probabilities, candidates), axis=2)
    probabilities, best = opreg.math.top_k(opreg.nn.softmax(scores), n)
    return opreg.gather(candidates, best, batch_dims=1), probabilities


def main() -> None:
    candidates = opreg.ragged.constant([list(tokenisations(text)) for text in SENTENCES], ragged_rank=2)
    counts = np.array(list(COUNTS.values()))
    best, probabilities = n_best(candidates, np.log(counts / counts.sum()), 2)
    pieces = opreg.gather(list(COUNTS), best)
    for text, ways, chances in zip(SENTENCES, pieces.to_list(), probabilities.to_list(), strict=True):
        shown = (f"{b'+'.join(way).decode()} {chance:.0%}" for way, chance in zip(ways, chances, strict=True))
        print(f"{text}: {', '.join(shown) or 'no tokenisation'}")


if __name__ == "__main__":
    main()
