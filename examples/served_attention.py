"""Attention over unpadded sentences: trained in opreg, saved as ONNX, and served by ONNX Runtime.

Words come in pairs: 0 and 1, 2 and 3, and so on. The model marks each word whose partner is in the same sentence,
which it cannot tell without looking at the others. Sentences stay ragged throughout, with no padding and no mask.
"""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import opreg

WORDS, WIDTH, STEPS, BATCH = 16, 16, 150, 32
Params = dict[str, np.ndarray]


def predict(params: Params, sentences: opreg.RaggedTensor) -> opreg.RaggedTensor:
    """Two logits for each word: `[sentence,(word),2]`."""
    words = opreg.gather(params["table"], sentences)
    queries, keys = words @ params["query"], words @ params["key"]
    context = opreg.nn.softmax(opreg.einsum("bid,bjd->bij", queries, keys)) @ keys
    return (context * queries) @ params["output"] + params["bias"]


def loss(params: Params, sentences: opreg.RaggedTensor, labels: opreg.RaggedTensor) -> np.ndarray:
    return opreg.reduce_mean(opreg.nn.sparse_softmax_cross_entropy_with_logits(labels, predict(params, sentences)))


def examples(random: np.random.Generator, count: int) -> tuple[opreg.RaggedTensor, opreg.RaggedTensor]:
    sentences = [random.integers(WORDS, size=length).tolist() for length in random.integers(0, 16, count)]
    labels = [[int(word ^ 1 in sentence) for word in sentence] for sentence in sentences]
    return opreg.ragged.constant(sentences), opreg.ragged.constant(labels)


def train(random: np.random.Generator) -> Params:
    shapes = {"table": (WORDS, WIDTH), "query": (WIDTH, WIDTH), "key": (WIDTH, WIDTH), "output": (WIDTH, 2), "bias": 2}
    params = {name: random.normal(0, 0.3, shape).astype("float32") for name, shape in shapes.items()}
    loss_and_grads, optimizer = opreg.function(opreg.value_and_grad(loss)), opreg.optimizers.Adam(0.02)
    for step in range(STEPS):
        value, grads = loss_and_grads(params, *examples(random, BATCH))
        optimizer.step(params, grads)
        if step % 50 == 0:
            print(f"step {step}: loss {value:.3f}")
    return params


def main() -> tuple[float, float]:
    """The served model's accuracy, and how far its logits lie from opreg's."""
    random = np.random.default_rng(0)
    params = train(random)

    @opreg.function(input_signature=[opreg.TensorSpec("[batch,(words)]", "int32")])
    def serve(sentences: opreg.RaggedTensor) -> dict[str, opreg.RaggedTensor]:
        return {"logits": predict(params, sentences)}

    with tempfile.TemporaryDirectory() as folder:
        serve.get_graph().save(path := Path(folder) / "attention.onnx")
        session = onnxruntime.InferenceSession(path)
    sentences, labels = examples(random, 500)
    feeds = {"sentences.flat_values": sentences.flat_values, "sentences.row_splits_0": sentences.row_splits}
    (logits,) = session.run(["logits.flat_values"], feeds)
    accuracy = float(np.mean(logits.argmax(-1) == labels.flat_values))
    distance = float(abs(logits - serve(sentences)["logits"].flat_values).max())
    print(f"ONNX Runtime gets {accuracy:.1%} of {len(logits)} words right, within {distance:.0e} of opreg's logits")
    return accuracy, distance


if __name__ == "__main__":
    main()
