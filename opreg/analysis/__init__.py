"""What can be learnt of a graph without running it."""

from opreg.analysis.checking import Finding, check
from opreg.analysis.drawing import draw

__all__ = ["Finding", "check", "draw"]
