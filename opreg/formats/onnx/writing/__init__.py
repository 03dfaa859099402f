"""Writes a graph as a standard ONNX model. The ONNX forms of the primitives are in `ops/export`."""
