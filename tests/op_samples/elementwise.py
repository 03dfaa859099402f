import numpy as np

X, Y = np.random.default_rng(0).uniform(0.2, 0.9, (2, 2, 3))
SIGNED = 3 * X * [1, -1, 1]
INTEGERS = np.array([[7, -7, 0], [1, 12, -3]])


def each(ops, *samples):
    return {op: list(samples) for op in ops.split()}


SAMPLES = {
    **each("Sqrt Rsqrt Log Log1p Asin Acos Atanh", {"x": X}),
    **each("Acosh", {"x": 1 + X}),
    **each("Neg Abs Sign Square Reciprocal Exp Expm1 Sin Cos Tan Atan Sinh Cosh Tanh Asinh Sigmoid", {"x": SIGNED}),
    **each("Erf Erfc Floor Ceil Rint Round", {"x": SIGNED}),
    **each("IsNan IsInf IsFinite", {"x": [0.0, np.nan, -np.inf]}),
    **each("Add AddV2 Sub Mul MulNoNan RealDiv DivNoNan Xdivy Xlogy SquaredDifference Atan2", {"x": SIGNED, "y": Y[0]}),
    **each("Maximum Minimum Less LessEqual Greater GreaterEqual Equal NotEqual", {"x": SIGNED[:, :1], "y": Y}),
    **each("Div FloorDiv FloorMod TruncateDiv TruncateMod Mod", {"x": SIGNED, "y": Y[0]}, {"x": INTEGERS, "y": -2}),
    **each("Pow", {"x": X, "y": SIGNED[0]}),
    **each("ClipByValue", {"t": SIGNED, "clip_value_min": -Y[0], "clip_value_max": 1.0}),
    **each("AddN", {"inputs": [X, Y, SIGNED]}),
    **each("LogicalNot", {"x": SIGNED > 0}),
    **each("LogicalAnd LogicalOr", {"x": SIGNED > 0, "y": [[True], [False]]}),
    **each("Invert", {"x": INTEGERS}),
    **each("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", {"x": INTEGERS, "y": [1, 5, 70]}),
    **each("Real Imag Angle Conj", {"input": (SIGNED + 1j * Y).astype("complex64")}),
    **each("ComplexAbs", {"x": (SIGNED + 1j * Y).astype("complex64")}),
    **each("Complex", {"real": X.astype("float32"), "imag": Y[0].astype("float32")}),
    **each("TanhGrad SigmoidGrad SqrtGrad RsqrtGrad ReciprocalGrad", {"y": Y, "dy": SIGNED}),
}
