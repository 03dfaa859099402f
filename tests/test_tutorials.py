"""Follows each tutorial as a reader would, and compares what it prints with what the page shows."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

import opreg
from opreg.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted((ROOT / "docs").glob("tutorial-*.md")), ROOT / "docs" / "cost-and-diff.md"]
BLOCK = re.compile(r"^```(python|console|text)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def assert_shows(shown, printed):
    """`...` stands for any text, and the amount of white space does not matter."""
    fits = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert fits, f"the page shows\n{shown}\nbut the reader sees\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_shows_what_happens(page, tmp_path, monkeypatch, capsys):
    text, namespace, printed = page.read_text("utf-8"), {"__name__": "__main__"}, ""
    if "onnx" in text:
        pytest.importorskip("onnx")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    with opreg.registry_scope():
        for block in BLOCK.finditer(text):
            if block[1] == "python":
                padding = "\n" * text.count("\n", 0, block.start(2))  # So that a traceback gives the page's line.
                exec(compile(padding + block[2], str(page), "exec"), namespace)
                printed = capsys.readouterr().out
            elif block[1] == "text":
                assert_shows(block[2], printed)
            else:
                for command, shown in re.findall(r"^\$ opreg (.*)\n((?:(?!\$ ).*\n)*)", block[2], re.MULTILINE):
                    main(shlex.split(command, comments=True))
                    assert_shows(shown, "".join(capsys.readouterr()))
