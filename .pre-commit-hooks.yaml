- id: opreg
  name: opreg gate
  description: Fails a commit whose models have a shape fault. It applies the settings under [tool.opreg].
  entry: opreg check --gate
  language: python
  additional_dependencies: [onnx]
  files: (?i)\.(onnx|opg|opz)$
