"""The graph fuzzer: builds random graphs, runs each in several ways, and shrinks one on which the ways differ."""

from opreg.testing.fuzzing.runner import FuzzReport, fuzz

__all__ = ["FuzzReport", "fuzz"]
