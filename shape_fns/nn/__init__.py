"""Shape functions of the ops of neural networks. Importing a module registers its contents."""

from opreg.shape_fns.nn import activations, blocks, boxes, quantised, resize, windows  # noqa: F401
