"""Learns which topic of Python's built-in help a sentence comes from.

The text is a ragged tensor of topics of sentences of tokens. One graph picks a minibatch with RaggedGather, pools
the tokens' embeddings, and classifies.
"""

from __future__ import annotations

import re
from collections import Counter
from pydoc_data.topics import topics
from typing import Any

import numpy as np

import opreg

TOPICS, WIDTH, BATCH, EPOCHS, LEARNING_RATE = 12, 64, 32, 40, 4.0
MIN_TOKENS, SHOWN_SENTENCES, SHOWN_TOKENS = 5, 6, range(8, 13)

ABOUT_THE_GRAPH = """\
The model, as opreg would save it. It was built without data, so its sizes are names; after each # stands a shape that
opreg inferred.
  - The text is ragged: all tokens in one array, and the splits where each sentence starts. Nothing is padded.
  - RaggedGather picks a minibatch of sentences, and GatherV2 looks up a vector for each of their tokens.
  - RaggedReduce averages the vectors of each sentence, and MatMul scores that against every topic.
"""


def read_corpus() -> tuple[list[str], opreg.RaggedTensor, list[str]]:
    """The largest topics' names, their token ids as `[topics, (sentences), (tokens)]`, and the word for each id."""
    seen: set[tuple[str, ...]] = set()
    sentences: dict[str, list[tuple[str, ...]]] = {}
    # Long topics quote short ones. Each sentence is kept once, or held-out sentences would have been trained on.
    for name in sorted(topics, key=lambda name: len(topics[name])):
        for text in re.split(r"(?<=[.:])\s+", topics[name].lower()):
            tokens = tuple(re.findall(r"[a-z_]+", text))
            if len(tokens) >= MIN_TOKENS and tokens not in seen:
                seen.add(tokens)
                sentences.setdefault(name, []).append(tokens)
    names = sorted(sentences, key=lambda name: -len(sentences[name]))[:TOPICS]
    ids: dict[str, int] = {}
    nested = [[[ids.setdefault(token, len(ids)) for token in tokens] for tokens in sentences[name]] for name in names]
    return names, opreg.ragged.constant(nested), list(ids)


def classify(sentences: Any, picks: Any, table: Any, weights: Any) -> Any:
    batch = opreg.gather(sentences, picks, name="batch")
    pooled = opreg.reduce_mean(opreg.gather(table, batch, name="embedded"), axis=1, name="pooled")
    return opreg.matmul(pooled, weights, name="logits")


def declare_inputs(weights_shape: str) -> list[Any]:
    return [
        opreg.placeholder("int32", "[sentences,(tokens)]", "text"),
        opreg.placeholder("int64", "[picked]", "picks"),
        opreg.placeholder("float32", f"[vocab,{WIDTH}]", "table"),
        opreg.placeholder("float32", weights_shape, "weights"),
    ]


def show_planted_mistake() -> None:
    print("A planted mistake, the weights transposed, is caught before any data flows:\n")
    try:
        with opreg.Graph():
            classify(*declare_inputs(f"[{TOPICS},{WIDTH}]"))
    except opreg.errors.ShapeError as error:
        print(f"{error}\n")


def main() -> None:
    print("Which page of Python's built-in help is a sentence from? This trains a small classifier to tell.")
    names, corpus, words = read_corpus()
    sentences, labels, vocabulary = corpus.values, corpus.value_rowids(), len(words)
    print(f"{len(names)} topics, {len(labels)} sentences, {len(corpus.flat_values)} tokens of {vocabulary} kinds\n")

    with opreg.Graph() as graph:
        text, picks, table, weights = declare_inputs(f"[{WIDTH},topics]")
        logits = classify(text, picks, table, weights)
        graph.outputs = [logits]
        print(f"{ABOUT_THE_GRAPH}\n{graph}\n")
        targets = opreg.gather(opreg.placeholder("int64", "[sentences]", "labels"), picks)
        loss = opreg.reduce_mean(opreg.nn.sparse_softmax_cross_entropy_with_logits(labels=targets, logits=logits))
        step = [loss, *opreg.gradients(loss, [table, weights])]
    show_planted_mistake()

    rng = np.random.default_rng(0)
    held_out, training = np.split(rng.permutation(len(labels)), [len(labels) // 5])
    feeds = {
        "text": sentences,
        "labels": labels,
        "table": rng.normal(0, 0.01, (vocabulary, WIDTH)).astype("float32"),
        "weights": rng.normal(0, 0.1, (WIDTH, len(names))).astype("float32"),
    }
    print(f"Training on {len(training)} sentences, with gradients that opreg added to the graph:")
    for epoch in range(1, EPOCHS + 1):
        losses = []
        for batch in np.array_split(rng.permutation(training), len(training) // BATCH):
            value, d_table, d_weights = graph.run(step, feeds | {"picks": batch})
            d_table.add_to(feeds["table"], -LEARNING_RATE)  # Only the rows of the batch's tokens.
            feeds["weights"] -= LEARNING_RATE / 10 * d_weights
            losses.append(value)
        if epoch == 1 or epoch % 10 == 0:
            print(f"  epoch {epoch:2}: loss {np.mean(losses):.3f}")

    predicted = graph.run(logits, feeds | {"picks": held_out}).argmax(axis=1)
    majority = np.bincount(labels[training]).argmax()
    accuracy, baseline = np.mean(predicted == labels[held_out]), np.mean(labels[held_out] == majority)
    print(f"\nHeld-out accuracy: {accuracy:.1%} (majority baseline, {names[majority]!r}: {baseline:.1%})\n")

    print(f"Some held-out sentences:\n  {'predicted':16}{'true':16}sentence")
    short = [
        (row, guess) for row, guess in zip(held_out, predicted, strict=True) if len(sentences[row]) in SHOWN_TOKENS
    ]
    for row, guess in short[:SHOWN_SENTENCES]:
        print(f"  {names[guess]:16}{names[labels[row]]:16}{' '.join(words[token] for token in sentences[row])}")

    print("\nThe kernels of one training step, where `reference` is NumPy and the others are C:")
    ran = Counter((row.kernel, row.op) for row in opreg.profile(graph, step, feeds | {"picks": training[:BATCH]}))
    for label in sorted({label for label, _ in ran}):
        print(f"  {label}: {', '.join(op for kernel, op in ran if kernel == label)}")


if __name__ == "__main__":
    main()
