"""Reference kernels of the ops of neural networks. Importing a module registers its contents."""

from opreg.kernels.nn import activations, boxes, convolution, pooling, quantised  # noqa: F401
