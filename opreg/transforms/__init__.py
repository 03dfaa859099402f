"""What builds new nodes from those that a graph has: gradients, decompositions and bodies."""

from opreg.transforms.bodies import call_body, trace_body
from opreg.transforms.decomposition import decomposition, known_dims, known_value
from opreg.transforms.gradients import gradients

__all__ = ["call_body", "decomposition", "gradients", "known_dims", "known_value", "trace_body"]
