"""Ops of neural networks. Importing a module registers its contents."""
