"""What the report says of an op's batching rule, cost and export."""

import sys

import pytest
from mutants import MUTANTS


def report_of(name):
    return MUTANTS[name].check(MUTANTS[name].right)


def test_what_was_checked_is_named():
    pytest.importorskip("onnxruntime")
    report = report_of("a cost in flops")
    assert (report.rules, report.unchecked) == (["batching", "cost", "export"], [])
    assert "gradients to order 2, batching, cost, export" in str(report)


def test_without_onnxruntime_the_export_is_not_checked(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    report = report_of("a cost in flops")
    assert report.rules == ["batching", "cost"]
    assert "not checked: the export: this needs onnx" in str(report)


def test_a_count_needs_a_decomposition():
    assert "there is no decomposition to count" in report_of("a cost with nothing to compare with").unchecked[0]
