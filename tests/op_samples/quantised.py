import numpy as np

RNG = np.random.default_rng(0)
BYTES = RNG.integers(0, 256, (3, 2, 4), "uint8")
SIGNED = RNG.integers(-128, 128, (4, 5), "int8")
BLOCKS = {"a": RNG.standard_normal((2, 13)), "b": BYTES, "scales": RNG.random((3, 2))}

SAMPLES = {
    "IntegerMatMul": [{"a": BYTES, "b": SIGNED, "a_zero_point": BYTES[0, :, :1], "b_zero_point": SIGNED[0]}],
    "BlockQuantizedMatMul": [
        BLOCKS,
        BLOCKS | {"zero_points": BYTES[:, 0, :1], "block_ids": np.arange(13, dtype="int32") % 2},
    ],
}
