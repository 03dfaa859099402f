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
from opreg.ops.nn.blocks import depth_to_space, space_to_depth
from opreg.ops.nn.convolution import (
    conv1d,
    conv1d_transpose,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
    conv_transpose,
    convolution,
    depthwise_conv2d,
    separable_conv2d,
)
from opreg.ops.nn.normalisation import layer_normalization, local_response_normalization, rms_normalization
from opreg.ops.nn.pooling import (
    avg_pool,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    max_pool,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    max_pool_with_argmax,
    pool,
)
from opreg.ops.ragged.reducing import embedding_lookup_sparse

__all__ = [
    "avg_pool", "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_normalization", "bias_add", "conv1d",
    "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose", "conv_transpose", "convolution",
    "depth_to_space", "depthwise_conv2d", "dropout", "elu", "embedding_lookup", "embedding_lookup_sparse", "gelu",
    "in_top_k", "l2_loss", "l2_normalize", "layer_normalization", "leaky_relu", "local_response_normalization",
    "log_softmax", "max_pool", "max_pool1d", "max_pool2d", "max_pool3d", "max_pool_with_argmax", "moments", "pool",
    "relu", "relu6", "rms_normalization", "scaled_dot_product_attention", "selu", "separable_conv2d", "sigmoid",
    "sigmoid_cross_entropy_with_logits", "silu", "softmax", "softmax_cross_entropy_with_logits", "softplus", "softsign",
    "space_to_depth", "sparse_softmax_cross_entropy_with_logits", "stateless_dropout", "swish", "tanh", "top_k",
    "weighted_cross_entropy_with_logits", "zero_fraction",
]  # fmt: skip
