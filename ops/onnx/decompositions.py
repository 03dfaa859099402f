"""Importing this registers the decompositions of the ONNX ops."""
