"""dtypes, op definitions and the spec strings that declare them."""

from opreg.schema.arguments import ArgDef, AttrDef
from opreg.schema.arrays import as_array
from opreg.schema.dtypes import DType, as_dtype, dtype_name
from opreg.schema.op_def import OpDef

__all__ = ["ArgDef", "AttrDef", "DType", "OpDef", "as_array", "as_dtype", "dtype_name"]
