"""Ops of neural networks. Importing a module registers its contents."""

from opreg.former_paths import find_nn_function

__getattr__ = find_nn_function
