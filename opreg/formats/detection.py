"""Tells a file's format from its first bytes."""

from __future__ import annotations

import codecs
import os
import re
import stat
from typing import Literal

from opreg.errors import FormatError

Format = Literal["opg", "opz", "onnx", "graphdef", "graphdef-text"]

_HEAD_BYTES = 1 << 16
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16, whose mark is a prefix of this one.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1b-\x1f]")
_COMMENT = re.compile(r"#[^\r\n]*")
_TEXT_GRAPHDEF = re.compile(r"\s*(node|versions|library)\s*:?\s*[{<]")
_IMPOSTORS = {
    b"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
    b"\x93NUMPY": "a NumPy array, not a graph",
    b"\x89HDF": "an HDF5 file; export the model to ONNX",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"ir_version:": "an ONNX model in text form; save it as binary",
}
# A protobuf starts with a field's tag. ModelProto's first is the number `ir_version`; GraphDef's is a node.
_ONNX_TAGS = b"\x08\x12\x1a\x28\x32\x3a\x42"
_GRAPHDEF_TAGS = b"\x0a\x22"


def text_encoding(data: bytes) -> str:
    """The encoding that a byte order mark names, or else UTF-8."""
    return next((encoding for mark, encoding in _BOMS if data.startswith(mark)), "utf-8-sig")


def detect_format(path: str) -> Format:
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise FormatError(f"{path} is not a regular file")
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        raise FormatError(f"{path} is empty")
    if head.startswith(b"PK\x03\x04"):
        return "opz"
    for start, what in _IMPOSTORS.items():
        if head.startswith(start):
            raise FormatError(f"{path} is {what}")
    text = head.decode(text_encoding(head), errors="replace")
    if not _CONTROL.search(text):
        return "graphdef-text" if _TEXT_GRAPHDEF.match(_COMMENT.sub("", text)) else "opg"
    if head[0] in _ONNX_TAGS:
        return "onnx"
    if re.search(r"(?m)^[ \t]*opreg[ \t]*=", text):
        return "opg"  # A damaged one, whose reader will name the line.
    if head[0] in _GRAPHDEF_TAGS:
        return "graphdef"
    raise FormatError(f"{path} is not an .opg, .opz, ONNX or GraphDef file; text must be UTF-8, or have a BOM")
