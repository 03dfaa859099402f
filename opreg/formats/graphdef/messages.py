"""The protobuf messages of a GraphDef, described here so that reading one needs no TensorFlow."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from opreg.errors import FormatError
from opreg.formats.detection import read_text
from opreg.formats.protobuf import parse_binary, read_bytes

# By their codes, and as they are spelled after `DT_`.
DATA_TYPES = (
    *("invalid", "float", "double", "int32", "uint8", "int16", "int8", "string", "complex64", "int64", "bool"),
    *("qint8", "quint8", "qint32", "bfloat16", "qint16", "quint16", "uint16", "complex128", "half", "resource"),
    *("variant", "uint32", "uint64", "float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz"),
    *("float8_e5m2fnuz", "int4", "uint4", "int2", "uint2", "float4_e2m1fn"),
)
REF_OFFSET = 100  # From the code of a type to that of a reference to it.

# Each field is `number name type`, with `*` for a repeated one. A map is its repeated entries. `Unread` has no fields.
_MESSAGES = {
    "GraphDef": "1 node NodeDef*, 2 library Library, 3 version int32, 4 versions Versions, 5 debug_info Unread",
    "Versions": "1 producer int32, 2 min_consumer int32, 3 bad_consumers int32*",
    "NodeDef": "1 name string, 2 op string, 3 input string*, 4 device string, 5 attr AttrEntry*,"
    "6 experimental_debug_info Unread, 7 experimental_type Unread",
    "AttrEntry": "1 key string, 2 value AttrValue",
    "AttrValue": "1 list ListValue, 2 s bytes, 3 i int64, 4 f float, 5 b bool, 6 type DataType, 7 shape Shape,"
    "8 tensor Tensor, 9 placeholder string, 10 func NameAttrList",
    "ListValue": "2 s bytes*, 3 i int64*, 4 f float*, 5 b bool*, 6 type DataType*, 7 shape Shape*, 8 tensor Tensor*,"
    "9 func NameAttrList*",
    "NameAttrList": "1 name string, 2 attr AttrEntry*",
    "Shape": "2 dim Dim*, 3 unknown_rank bool",
    "Dim": "1 size int64, 2 name string",
    "Tensor": "1 dtype DataType, 2 tensor_shape Shape, 3 version_number int32, 4 tensor_content bytes,"
    "5 float_val float*, 6 double_val double*, 7 int_val int32*, 8 string_val bytes*, 9 scomplex_val float*,"
    "10 int64_val int64*, 11 bool_val bool*, 12 dcomplex_val double*, 13 half_val int32*,"
    "14 resource_handle_val Unread*, 15 variant_val Unread*, 16 uint32_val uint32*, 17 uint64_val uint64*,"
    "18 float8_val bytes",
    "Library": "1 function FunctionDef*, 2 gradient Unread*, 3 registered_gradients Unread*",
    "FunctionDef": "1 signature Signature, 3 node_def NodeDef*, 4 ret NameEntry*, 5 attr AttrEntry*,"
    "6 control_ret NameEntry*, 7 arg_attr Unread*, 8 resource_arg_unique_id Unread*",
    "NameEntry": "1 key string, 2 value string",
    "Signature": "1 name string, 2 input_arg ArgDef*, 3 output_arg ArgDef*, 4 attr Unread*, 5 summary string,"
    "6 description string, 17 is_stateful bool, 20 control_output string*, 21 is_distributed_communication bool",
    "ArgDef": "1 name string, 2 description string, 3 type DataType, 4 type_attr string, 5 number_attr string,"
    "6 type_list_attr string, 7 handle_data Unread*, 16 is_ref bool, 17 experimental_full_type Unread",
    "Unread": "",
}
_PACKAGE = "graphdef"
# A byte that is not UTF-8 becomes its escape, which means that byte in a string and is refused in a name.
_PLAIN_TEXT = {ord("\r"): "\n"} | {0xDC00 + byte: f"\\{byte:o}" for byte in range(128, 256)}


@cache
def graphdef_class() -> Any:
    Field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="graphdef.proto", package=_PACKAGE, syntax="proto3")
    enum = file.enum_type.add(name="DataType")
    for code, name in enumerate(DATA_TYPES):
        enum.value.add(name=f"DT_{name.upper()}", number=code)
        enum.value.add(name=f"DT_{name.upper()}_REF", number=code + REF_OFFSET)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, kind in map(str.split, filter(None, fields.split(","))):
            label, kind = Field.LABEL_REPEATED if kind.endswith("*") else Field.LABEL_OPTIONAL, kind.rstrip("*")
            field = message.field.add(name=field_name, number=int(number), label=label)
            if kind.islower():
                field.type = getattr(Field, f"TYPE_{kind.upper()}")
            else:
                field.type = Field.TYPE_MESSAGE if kind in _MESSAGES else Field.TYPE_ENUM
                field.type_name = f".{_PACKAGE}.{kind}"
        if name == "AttrValue":
            message.oneof_decl.add(name="value")
            for field in message.field:
                field.oneof_index = 0
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{_PACKAGE}.GraphDef"))


def read_graphdef(path: Path, is_text: bool) -> Any:
    if is_text:
        return _parse_text(read_text(str(path)).replace("\r\n", "\n").translate(_PLAIN_TEXT), str(path))
    proto = parse_binary(graphdef_class()(), read_bytes(path), "a GraphDef")
    if not proto.node and not proto.HasField("versions"):
        raise FormatError("this is not a GraphDef: it has no nodes")
    return proto


def _parse_text(text: str, source: str, skips_unknown_fields: bool = False) -> Any:
    """A misspelt field is an error, unless the text has parts that are not read and so cannot be told from one."""
    try:
        return text_format.Parse(text, graphdef_class()(), allow_unknown_field=skips_unknown_fields)
    except text_format.ParseError as error:
        if not skips_unknown_fields and f'"{_PACKAGE}.Unread" has no field' in str(error):
            return _parse_text(text, source, skips_unknown_fields=True)
        message = str(error)
        raise FormatError(
            f"{source}:{message if len(message) < 400 else f'{message[:200]} ... {message[-200:]}'}"
        ) from None
    except RecursionError:
        raise FormatError(f"{source} nests too deeply") from None
    except (ValueError, OverflowError) as error:
        raise FormatError(f"{source} is not a GraphDef in text form: {error!s:.200}") from None
