"""The table of architectures: how to build each, its inputs, and the sizes to run it at."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from . import modules

Binding = dict[str, int]
Feed = dict[str, NDArray[Any]]
Dims = tuple[int | str, ...]

VOCABULARY = 29  # Below every hidden size, so that a Gather on the wrong axis fails by shape, not by index.


@dataclass(frozen=True)
class Architecture:
    build: Callable[[], torch.nn.Module]
    inputs: dict[str, Dims]  # Names ending in "ids" are tokens, in "mask" all ones; the rest are floats.
    bindings: list[Binding]  # The first is also the example that the exporters trace.
    quantisation: Literal["qdq", "operators", "dynamic"] | None = None
    opsets: dict[str, int] = field(default_factory=lambda: {"legacy": 17, "dynamo": 20})

    def feed(self, binding: Binding, seed: int) -> Feed:
        rng = np.random.default_rng(seed)
        feed: Feed = {}
        for name, dims in self.inputs.items():
            shape = [binding[dim] if isinstance(dim, str) else dim for dim in dims]
            if name.endswith("ids"):
                feed[name] = rng.integers(VOCABULARY, size=shape)
            elif name.endswith("mask"):
                feed[name] = np.ones(shape, np.int64)
            else:
                feed[name] = rng.standard_normal(shape, np.float32)
        return feed


class Transformer(torch.nn.Module):
    """A Transformers model with positional inputs and plain tensors as outputs."""

    def __init__(self, class_name: str, input_names: list[str], **config: Any) -> None:
        super().__init__()
        model_class = getattr(transformers, class_name)
        self.model = model_class(model_class.config_class(**config))
        self.input_names = input_names

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.model(**dict(zip(self.input_names, inputs, strict=True)))
        return tuple(value for value in outputs.values() if isinstance(value, torch.Tensor))


class CachedDecoder(Transformer):
    """One decoder layer whose keys and values go in and come out."""

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        input_ids, position_ids, keys, values = inputs
        cache = transformers.DynamicCache()
        cache.update(keys, values, 0)
        logits = self.model(input_ids, position_ids=position_ids, past_key_values=cache, use_cache=True).logits
        return logits, cache.layers[0].keys, cache.layers[0].values


def sizes(**runs: tuple[int, int, int]) -> list[Binding]:
    return [dict(zip(runs, run, strict=True)) for run in zip(*runs.values(), strict=True)]


def from_transformers(
    class_name: str, inputs: dict[str, Dims], bindings: list[Binding], config: dict[str, Any], **options: Any
) -> Architecture:
    return Architecture(lambda: Transformer(class_name, list(inputs), **config), inputs, bindings, **options)


BATCH = (3, 2, 5)
IMAGE: dict[str, Dims] = {"pixel_values": ("batch", 3, "height", "width")}
IMAGE_SIZES = sizes(batch=BATCH, height=(75, 101, 58), width=(91, 67, 133))
TEXT: dict[str, Dims] = {"input_ids": ("batch", "seq"), "attention_mask": ("batch", "seq")}
TEXT_SIZES = sizes(batch=BATCH, seq=(7, 19, 46))
CACHE = ("batch", 2, "past", 8)

SWIN = {"embed_dim": 12, "depths": [2, 1], "num_heads": [2, 4], "window_size": 4, "mlp_ratio": 2.0}
CONVNEXT = {"num_stages": 2, "hidden_sizes": [8, 12], "depths": [1, 1]}
SEGFORMER = {
    "num_encoder_blocks": 2, "depths": [1, 1], "sr_ratios": [4, 2], "hidden_sizes": [8, 12], "patch_sizes": [7, 3],
    "strides": [4, 2], "num_attention_heads": [2, 3], "mlp_ratios": [2, 2], "decoder_hidden_size": 10,
}  # fmt: skip
ENCODER_DECODER = {
    "d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_attention_heads": 4,
    "decoder_attention_heads": 4, "encoder_ffn_dim": 40, "decoder_ffn_dim": 40,
}  # fmt: skip
DETR = ENCODER_DECODER | {
    "num_queries": 11,
    "backbone_config": transformers.ResNetConfig(
        embedding_size=6, hidden_sizes=[8, 12], depths=[1, 1], layer_type="basic", out_features=["stage2"]
    ),
}
WHISPER = ENCODER_DECODER | {
    "vocab_size": VOCABULARY, "num_mel_bins": 10, "max_source_positions": 25, "max_target_positions": 64,
    "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1,
}  # fmt: skip
LANGUAGE = {
    "vocab_size": VOCABULARY, "hidden_size": 48, "intermediate_size": 40, "num_hidden_layers": 1,
    "num_attention_heads": 6,
}  # fmt: skip
DEBERTA = LANGUAGE | {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]}

ARCHITECTURES = {
    "unet": Architecture(modules.UNet, IMAGE, IMAGE_SIZES),
    "detector": Architecture(modules.Detector, IMAGE, IMAGE_SIZES),
    "speech": Architecture(
        modules.SpeechRecogniser, {"audio": ("batch", "samples")}, sizes(batch=BATCH, samples=(403, 777, 250))
    ),
    "experts": Architecture(modules.MixtureOfExperts, {"states": ("batch", "seq", 16)}, TEXT_SIZES),
    "mobilenet_qdq": Architecture(modules.MobileNet, IMAGE, IMAGE_SIZES, "qdq"),
    "mobilenet_qlinear": Architecture(modules.MobileNet, IMAGE, IMAGE_SIZES, "operators"),
    "electra_int8": from_transformers(
        "ElectraModel", TEXT, TEXT_SIZES, LANGUAGE | {"embedding_size": 36}, quantisation="dynamic"
    ),
    "qwen3_kv": Architecture(
        lambda: CachedDecoder("Qwen3ForCausalLM", [], **LANGUAGE, num_key_value_heads=2, head_dim=8),
        {"input_ids": ("batch", "seq"), "position_ids": ("batch", "seq"), "past_keys": CACHE, "past_values": CACHE},
        sizes(batch=BATCH, seq=(7, 19, 46), past=(11, 6, 29)),
        opsets={"legacy": 17, "dynamo": 23},  # 23 has Attention, RotaryEmbedding and RMSNormalization.
    ),
    "whisper": from_transformers(
        "WhisperForConditionalGeneration",
        {"input_features": ("batch", 10, 50), "decoder_input_ids": ("batch", "seq")},
        TEXT_SIZES,
        WHISPER,
    ),
    "convnext": from_transformers(
        "ConvNextV2ForImageClassification", IMAGE, IMAGE_SIZES, CONVNEXT, opsets={"legacy": 11, "dynamo": 18}
    ),
    "segformer": from_transformers("SegformerForSemanticSegmentation", IMAGE, IMAGE_SIZES, SEGFORMER),
    "detr": from_transformers("DetrForObjectDetection", IMAGE, IMAGE_SIZES, DETR),
    "deberta": from_transformers("DebertaV2Model", TEXT, TEXT_SIZES, DEBERTA),
    "swin": from_transformers("SwinModel", IMAGE, IMAGE_SIZES, SWIN),
}
