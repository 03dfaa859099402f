"""Findings as workflow commands, which GitHub Actions shows on a pull request."""

from __future__ import annotations

import os
from pathlib import Path

from opreg.analysis.findings import Finding

_IN_MESSAGES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTIES = _IN_MESSAGES | {":": "%3A", ",": "%2C"}


def annotation(level: str, message: str, **properties: str) -> str:
    listed = ",".join(f"{key}={value.translate(str.maketrans(_IN_PROPERTIES))}" for key, value in properties.items())
    return f"::{level}{' ' if listed else ''}{listed}::{message.translate(str.maketrans(_IN_MESSAGES))}"


def finding_annotation(level: str, path: str, finding: Finding) -> str:
    """On the line that made the node, where that is a line of the file."""
    source, _, line = (finding.location or "").rpartition(":")
    # GitHub wants the path from the repository's root, wherever the step runs.
    place = {"file": Path(os.path.relpath(path, os.environ.get("GITHUB_WORKSPACE") or os.curdir)).as_posix()}
    if source == path and line.isdecimal():
        place["line"] = line
    text = str(finding).removeprefix(f"{finding.severity}: ")
    return annotation(level, text, **place, title=f"opreg {finding.rule}")
