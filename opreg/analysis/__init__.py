"""What can be learnt of a graph without running it."""

from opreg.analysis.checking import Finding, check

__all__ = ["Finding", "check"]
