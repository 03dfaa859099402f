"""Tells a file's format from its first bytes, and reads text in the encoding that those name."""

from __future__ import annotations

import codecs
import os
import re
import stat
from typing import Literal

from opreg.errors import FormatError
from opreg.limits import MAX_TEXT_BYTES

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
_SAVED_MODEL = (
    "a TensorFlow SavedModel; freeze one of its signatures with convert_variables_to_constants_v2 and write that "
    "graph with tf.io.write_graph, as docs/importing.md shows"
)
_IMPOSTORS = {
    b"saved_model_schema_version": _SAVED_MODEL,
    b"\x93NUMPY": "a NumPy array, not a graph",
    b"\x89HDF": "an HDF5 file; export the model to ONNX",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"ir_version:": "an ONNX model in text form; save it as binary",
}
# A protobuf starts with a field's tag. ModelProto's first is the number `ir_version`; GraphDef's is a node.
_ONNX_TAGS = b"\x08\x12\x1a\x28\x32\x3a\x42"
# Version 1, then a message that starts with a message, where ONNX has the producer's name.
_SAVED_MODEL_START = re.compile(rb"\x08\x01\x12[\x80-\xff]*[\x00-\x7f]\x0a")
_GRAPHDEF_TAGS = b"\x0a\x22"


def refuse_lfs_pointer(head: bytes, what: str) -> None:
    """A clone made without Git LFS has a few lines of text in place of each large file."""
    if head.removeprefix(codecs.BOM_UTF8).startswith(b"version https://git-lfs"):
        raise FormatError(f"{what} is a Git LFS pointer; fetch the real file with `git lfs pull`")


def _encoding(data: bytes) -> str:
    """The encoding that a byte order mark names, or else UTF-8."""
    return next((encoding for mark, encoding in _BOMS if data.startswith(mark)), "utf-8-sig")


def decode_text(data: bytes, source: str) -> str:
    """Bytes that are not UTF-8 become surrogates: harmless in a comment, and refused with their line elsewhere."""
    try:
        return data.decode(_encoding(data), "surrogateescape")
    except UnicodeDecodeError as error:
        raise FormatError(f"{source} is not valid {error.encoding}: {error.reason}") from None


def read_text(path: str) -> str:
    if (size := os.path.getsize(path)) > MAX_TEXT_BYTES:
        raise FormatError(f"{path} has {size} bytes; the limit for text is {MAX_TEXT_BYTES}")
    with open(path, "rb") as file:
        return decode_text(file.read(), path)


def detect_format(path: str) -> Format:
    if os.path.isfile(os.path.join(path, "saved_model.pb")):
        raise FormatError(f"{path} is {_SAVED_MODEL}")
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise FormatError(f"{path} is not a regular file")
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        raise FormatError(f"{path} is empty")
    if head.startswith(b"PK\x03\x04"):
        return "opz"
    refuse_lfs_pointer(head, path)
    for start, what in _IMPOSTORS.items():
        if head.startswith(start):
            raise FormatError(f"{path} is {what}")
    if _SAVED_MODEL_START.match(head):
        raise FormatError(f"{path} is {_SAVED_MODEL}")
    text = head.decode(_encoding(head), errors="replace")
    if not _CONTROL.search(text):
        return "graphdef-text" if _TEXT_GRAPHDEF.match(_COMMENT.sub("", text)) else "opg"
    if head[0] in _ONNX_TAGS:
        return "onnx"
    if re.search(r"(?m)^[ \t]*opreg[ \t]*=", text):
        return "opg"  # A damaged one, whose reader will name the line.
    if head[0] in _GRAPHDEF_TAGS:
        return "graphdef"
    raise FormatError(f"{path} is not an .opg, .opz, ONNX or GraphDef file; text must be UTF-8, or have a BOM")
