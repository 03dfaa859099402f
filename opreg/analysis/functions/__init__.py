"""`check` for a Python function: traces it with no data, and holds what it does against its contract."""

from opreg.analysis.functions.checking import check_function

__all__ = ["check_function"]
