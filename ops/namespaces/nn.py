"""What TensorFlow keeps in `tf.nn`."""

from opreg.ops.array.gather import embedding_lookup
from opreg.ops.array.sorting import in_top_k, top_k
from opreg.ops.math.derived import zero_fraction
from opreg.ops.math.elementwise import sigmoid, tanh
from opreg.ops.math.linalg import l2_normalize
from opreg.ops.math.random import dropout, stateless_dropout
from opreg.ops.nn.activations import (
    batch_normalization,
    bias_add,
    elu,
    gelu,
    l2_loss,
    leaky_relu,
    log_softmax,
    moments,
    relu,
    relu6,
    selu,
    sigmoid_cross_entropy_with_logits,
    silu,
    softmax,
    softmax_cross_entropy_with_logits,
    softplus,
    softsign,
    sparse_softmax_cross_entropy_with_logits,
    swish,
    weighted_cross_entropy_with_logits,
)
from opreg.ops.nn.attention import scaled_dot_product_attention
from opreg.ops.nn.normalisation import layer_normalization, rms_normalization
from opreg.ops.ragged.reducing import embedding_lookup_sparse

__all__ = [
    "batch_normalization", "bias_add", "dropout", "elu", "embedding_lookup", "embedding_lookup_sparse", "gelu",
    "in_top_k", "l2_loss", "l2_normalize", "layer_normalization", "leaky_relu", "log_softmax", "moments", "relu",
    "relu6", "rms_normalization", "scaled_dot_product_attention", "selu", "sigmoid",
    "sigmoid_cross_entropy_with_logits", "silu", "softmax", "softmax_cross_entropy_with_logits", "softplus", "softsign",
    "sparse_softmax_cross_entropy_with_logits", "stateless_dropout", "swish", "tanh", "top_k",
    "weighted_cross_entropy_with_logits", "zero_fraction",
]  # fmt: skip
