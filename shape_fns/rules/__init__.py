"""Pure shape rules, shared by the shape functions of TensorFlow's and ONNX's ops."""
