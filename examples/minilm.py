"""Checks and runs a published sentence encoder, Xenova/all-MiniLM-L6-v2, and compares it with ONNX Runtime.

Needs the `onnx` extra, onnxruntime and huggingface_hub. The first run downloads 90 MB.
"""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

import opreg

MODEL, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
SENTENCES = ["A cat sleeps on the sofa.", "The kitten is asleep on a couch.", "Interest rates rose again."]


def encode(sentences: list[str], vocabulary: dict[str, int]) -> dict[str, np.ndarray]:
    """The model's inputs. Whole words are enough for these sentences; real text needs the model's tokenizer."""
    rows = [["[CLS]", *re.findall(r"\w+|\S", sentence.lower()), "[SEP]"] for sentence in sentences]
    ids = opreg.ragged.constant([[vocabulary[word] for word in row] for row in rows], dtype="int64").to_tensor()
    return {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}


def main() -> tuple[float, np.ndarray]:
    """Gives the largest difference from ONNX Runtime, and the cosine similarities of the sentences."""
    path, tokenizer = (
        hf_hub_download(MODEL, name, revision=REVISION) for name in ("onnx/model.onnx", "tokenizer.json")
    )
    graph = opreg.load(path)
    for tensor in (*graph.inputs, *graph.outputs):
        print(f"{tensor.name}: {tensor.spec}")
    for finding in opreg.check(graph):
        print(finding)

    feeds = encode(SENTENCES, json.loads(Path(tokenizer).read_text("utf-8"))["model"]["vocab"])
    states = graph.run("last_hidden_state", feeds)
    (expected,) = onnxruntime.InferenceSession(path).run(None, feeds)
    difference = float(np.abs(states - expected).max())
    print(f"largest difference from ONNX Runtime: {difference:.1e}")

    words = opreg.RaggedTensor.from_tensor(states, lengths=feeds["attention_mask"].sum(1))
    vectors = opreg.math.l2_normalize(opreg.reduce_mean(words, axis=1), axis=1)
    similarities = vectors @ vectors.T
    for sentence, similarity in zip(SENTENCES, similarities[0], strict=True):
        print(f"{similarity:5.2f}  {sentence}")
    return difference, similarities


if __name__ == "__main__":
    main()
