"""What can be learnt of a graph without running it."""

from opreg.analysis.checking import Finding, check
from opreg.analysis.costs import Cost, cost
from opreg.analysis.diffs import Diff, diff
from opreg.analysis.drawing import draw
from opreg.analysis.fixing import FixError, fix

__all__ = ["Cost", "Diff", "Finding", "FixError", "check", "cost", "diff", "draw", "fix"]
