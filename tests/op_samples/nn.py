import numpy as np

X = np.random.default_rng(0).standard_normal((2, 3, 4))
LOGITS, GRAD = 4 * X[:, :2, :3]
ACTIVATIONS = dict.fromkeys(("Relu", "Relu6", "LeakyRelu", "Softplus", "Softsign"), "features")
ACTIVATIONS |= dict.fromkeys(("Elu", "Selu"), "outputs")

SAMPLES = {
    **{op: [{"features": LOGITS}] for op in ACTIVATIONS},
    **{f"{op}Grad": [{"gradients": GRAD, read: LOGITS}] for op, read in ACTIVATIONS.items()},
    "BiasAdd": [{"value": X[:, :, :3], "bias": GRAD[0]}],
    "BiasAddGrad": [{"out_backprop": X}],
    **{op: [{"logits": LOGITS}] for op in ("Softmax", "LogSoftmax")},
    "SoftmaxCrossEntropyWithLogits": [{"features": LOGITS, "labels": [[0.2, 0.7, 0.1]]}],
    "SparseSoftmaxCrossEntropyWithLogits": [{"features": LOGITS, "labels": [2, 0]}],
}
