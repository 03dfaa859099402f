"""What TensorFlow keeps in `tf.dtypes`."""

from opreg.ops.array.shaping import cast
from opreg.ops.math.derived import saturate_cast
from opreg.ops.math.elementwise import complex
from opreg.schema import as_dtype

__all__ = [
    "as_dtype", "bool", "cast", "complex", "complex64", "complex128", "double", "float16", "float32", "float64", "half",
    "int8", "int16", "int32", "int64", "saturate_cast", "string", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

bool, string = as_dtype("bool"), as_dtype("string")
int8, int16, int32, int64 = (as_dtype(f"int{_bits}") for _bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (as_dtype(f"uint{_bits}") for _bits in (8, 16, 32, 64))
half = float16 = as_dtype("float16")
float32 = as_dtype("float32")
double = float64 = as_dtype("float64")
complex64, complex128 = as_dtype("complex64"), as_dtype("complex128")
