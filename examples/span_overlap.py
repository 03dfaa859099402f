"""Which spans of one ragged list overlap which of another, sentence by sentence.

Each sentence has its own number of tokens and of entities. Broadcasting `[sentences,(tokens),1]` against
`[sentences,1,(entities)]` compares every pair within a sentence, with no padding and no loop.
"""

import re
from typing import Any

import opreg

SENTENCES = ["We flew from New York to Oslo.", "It rained.", "The Isle of Man is not in Norway's waters."]
PLACES = r"New York|Oslo|Isle of Man|Norway"


def find_spans(pattern: str) -> opreg.RaggedTensor:
    """For each sentence, the `[start, limit)` of each match."""
    spans = [[match.span() for match in re.finditer(pattern, sentence)] for sentence in SENTENCES]
    return opreg.ragged.constant(spans, "int32", ragged_rank=1, inner_shape=[2])


def overlaps(tokens: Any, entities: Any) -> Any:
    """`result[s, t, e]` says whether token `t` and entity `e` of sentence `s` share a character."""
    tokens, entities = tokens[:, :, None], entities[:, None]
    starts_before_end = opreg.less(tokens[..., 0], entities[..., 1], name="pairs")
    return starts_before_end & (entities[..., 0] < tokens[..., 1])


def main() -> None:
    with opreg.Graph() as graph:
        tokens = opreg.placeholder("int32", "[sentences,(tokens),2]", "tokens")
        entities = opreg.placeholder("int32", "[sentences,(entities),2]", "entities")
        pairs = overlaps(tokens, entities)
        inside = opreg.ragged.boolean_mask(tokens, opreg.reduce_any(pairs, axis=2))
    print(f"{tokens.shape} against {entities.shape} gives {pairs.shape}")
    found = graph.run(inside, {"tokens": find_spans(r"\S+"), "entities": find_spans(PLACES)})
    for sentence, spans in zip(SENTENCES, found.to_list(), strict=True):
        print(f"{sentence} -> {[sentence[start:limit] for start, limit in spans]}")


if __name__ == "__main__":
    main()
