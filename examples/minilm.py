"""Takes a published sentence encoder, Xenova/all-MiniLM-L6-v2, as a function.

It checks the model, shows which words decide a similarity, and fine-tunes it on a few sentence pairs.
Needs the `onnx` extra and huggingface_hub. The first run downloads 90 MB.
"""

import json
import re
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import opreg

MODEL, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
WORD_TABLE = "embeddings.word_embeddings.weight"
# A help desk for programmers, where a python is no snake. Each pair has the similarity that it should get.
PAIRS = [
    ("My python script is too slow.", "The program takes hours to finish.", 0.9),
    ("My python script is too slow.", "The python is a slow snake.", 0.1),
    ("There is a bug in the shell.", "The terminal prints an error.", 0.9),
    ("There is a bug in the shell.", "A beetle has a hard shell.", 0.1),
]

Arrays = dict[str, np.ndarray]


class Encoder:
    def __init__(self) -> None:
        self.path, tokenizer = (
            hf_hub_download(MODEL, name, revision=REVISION) for name in ("onnx/model.onnx", "tokenizer.json")
        )
        self.model = opreg.load(self.path)
        self.vocabulary = json.loads(Path(tokenizer).read_text("utf-8"))["model"]["vocab"]

    def inputs(self, sentences: list[str]) -> Arrays:
        rows = [[self.vocabulary[word] for word in ["[CLS]", *words_of(text), "[SEP]"]] for text in sentences]
        ids = opreg.ragged.constant(rows, dtype="int64").to_tensor()
        return {"input_ids": ids, "attention_mask": (ids != 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}

    def embed(self, weights, inputs):
        """A unit vector for each sentence. Like all that is built on `call`, it runs on arrays, or is traced."""
        (states,) = self.model.call(inputs, weights)
        mask = opreg.cast(inputs["attention_mask"], "float32")[:, :, None]
        return opreg.math.l2_normalize(opreg.reduce_sum(states * mask, axis=1), axis=1)

    def similarities(self, weights, left, right):
        return opreg.reduce_sum(self.embed(weights, left) * self.embed(weights, right), axis=1)


def words_of(sentence: str) -> list[str]:
    """Whole words are enough for these sentences; real text needs the model's tokenizer."""
    return re.findall(r"\w+|\S", sentence.lower())


def word_scores(encoder: Encoder, first: str, second: str) -> dict[str, float]:
    """How strongly the similarity responds to each word: the length of its gradient by the word's vector."""
    weights = {WORD_TABLE: encoder.model.weights[WORD_TABLE]}
    gradients = opreg.grad(encoder.similarities)(weights, encoder.inputs([first]), encoder.inputs([second]))
    table = opreg.convert_to_tensor(gradients[WORD_TABLE])
    return {word: float(np.linalg.norm(table[encoder.vocabulary[word]])) for word in words_of(f"{first} {second}")}


def fine_tune(encoder: Encoder, pairs: list[tuple[str, str, float]], steps: int = 5, rate: float = 0.05) -> Arrays:
    """The weights of the six layers after some steps of gradient descent. The tables of embeddings stay."""
    firsts, seconds, targets = zip(*pairs, strict=True)
    left, right = encoder.inputs(list(firsts)), encoder.inputs(list(seconds))

    def loss(weights, left, right):
        return opreg.reduce_mean(opreg.square(encoder.similarities(weights, left, right) - list(targets)))

    weights = {name: array for name, array in encoder.model.weights.items() if not name.startswith("embeddings.")}
    step = opreg.value_and_grad(loss)
    for number in range(steps):
        value, gradients = step(weights, left, right)
        weights = {name: array - rate * gradients[name] for name, array in weights.items()}
        print(f"step {number}: loss {value:.4f}")
    return weights


def show(encoder: Encoder) -> None:
    for first, second, target in PAIRS:
        (similarity,) = encoder.similarities({}, encoder.inputs([first]), encoder.inputs([second]))
        print(f"{similarity:5.2f}, wanted {target}:  {first}  {second}")


def main() -> Encoder:
    """Gives the tuned encoder."""
    encoder = Encoder()
    for tensor in (*encoder.model.inputs, *encoder.model.outputs):
        print(f"{tensor.name}: {tensor.spec}")
    for finding in opreg.check(encoder.model):
        print(finding)

    first, second, _ = PAIRS[1]
    print(f"\nWhat makes {first!r} like {second!r}:")
    for word, score in sorted(word_scores(encoder, first, second).items(), key=lambda item: -item[1]):
        print(f"{score:5.2f}  {word}")

    print("\nBefore tuning:")
    show(encoder)
    encoder.model = encoder.model.with_weights(fine_tune(encoder, PAIRS))
    print("After tuning:")
    show(encoder)
    return encoder


if __name__ == "__main__":
    main()
