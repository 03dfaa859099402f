"""ONNX ops: declared from the onnx package's schemas when each is first asked for, and defined by opreg's own."""
