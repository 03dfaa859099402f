"""TensorFlow's submodules, such as `opreg.math`. Each only gathers names from the families."""
