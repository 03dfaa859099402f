"""ONNX models of other kinds, to show whether opreg's speed is general. They read as models.py does."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from models import Model, _minilm, exported
from numpy.random import Generator


def vision_transformer(rng: Generator, scale: float) -> Model:
    """ViT-Tiny, on 197 patches of each image."""

    def make(t: Any) -> Any:
        config = t.ViTConfig(hidden_size=192, num_attention_heads=3, intermediate_size=768, attn_implementation="eager")
        return t.ViTForImageClassification(config), lambda module, x: module(x).logits

    feeds = {"image": rng.standard_normal((round(4 * scale) - 2, 3, 224, 224), dtype=np.float32)}
    return exported("vision_transformer", make, feeds, {"image": {0: "batch"}})


def mobilenet(rng: Generator, scale: float) -> Model:
    def make(t: Any) -> Any:
        config = t.MobileNetV2Config(tf_padding=False, initializer_range=0.2, num_labels=1000)
        return t.MobileNetV2ForImageClassification(config), lambda module, x: module(x).logits

    side = int(224 * scale)
    feeds = {"image": rng.standard_normal((1, 3, side, side), dtype=np.float32)}
    return exported("mobilenet", make, feeds, {"image": {0: "batch", 2: "height", 3: "width"}})


def llama_prompt(rng: Generator, scale: float) -> Model:
    """Four layers with rotary positions and grouped keys, on a whole prompt."""

    def logits(module: Any, ids: Any) -> Any:
        return module(ids, attention_mask=ids.new_ones(ids.shape), use_cache=False).logits

    def make(t: Any) -> Any:
        config = t.LlamaConfig(
            vocab_size=4000,
            hidden_size=512,
            intermediate_size=1376,
            num_hidden_layers=4,
            num_attention_heads=8,
            num_key_value_heads=2,
            attn_implementation="eager",
        )
        return t.LlamaForCausalLM(config), logits

    return exported("llama_prompt", make, {"ids": rng.integers(4000, size=(1, int(128 * scale)))}, {"ids": {1: "seq"}})


def _quantised(model: Model, name: str, quantise: Callable[[str, Path], None]) -> Model:
    path = Path(tempfile.gettempdir(), "race-models", f"{name}.onnx")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        quantise(model[0], path)
    return str(path), model[1]


def minilm_int8(rng: Generator, scale: float) -> Model:
    from onnxruntime.quantization import quantize_dynamic

    def quantise(source: str, target: Path) -> None:
        quantize_dynamic(source, target, op_types_to_quantize=["MatMul"], reduce_range=True)

    return _quantised(_minilm(rng, 4, int(64 * scale)), "minilm_int8", quantise)


def minilm_4bit(rng: Generator, scale: float) -> Model:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    def quantise(source: str, target: Path) -> None:
        quantiser = MatMulNBitsQuantizer(source, block_size=32, is_symmetric=True)
        quantiser.process()
        quantiser.model.save_model_to_file(str(target))

    return _quantised(_minilm(rng, 1, int(16 * scale)), "minilm_4bit", quantise)


ALL = {maker.__name__: maker for maker in (vision_transformer, mobilenet, llama_prompt, minilm_int8, minilm_4bit)}
# Activations are rounded to 8 bits at each layer, so a difference in the last bit of a float grows to a whole step.
TOLERANCES = {"minilm_int8": 0.1}
