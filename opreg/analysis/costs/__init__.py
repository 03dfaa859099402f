"""What a graph costs, as formulas in its own sizes."""

from opreg.analysis.costs.report import Cost, cost

__all__ = ["Cost", "cost"]
