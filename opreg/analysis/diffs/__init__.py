"""What changed between two versions of a model, for those who call it."""

from opreg.analysis.diffs.report import Diff, diff

__all__ = ["Diff", "diff"]
