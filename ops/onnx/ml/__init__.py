"""`ai.onnx.ml`: the ops that scikit-learn's and other classical models are converted to."""
