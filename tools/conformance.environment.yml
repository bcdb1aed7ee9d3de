# ONNX's Python package, for the test cases that it ships. Only //tests/conformance needs it.
channels: [conda-forge, nodefaults]
dependencies:
  - onnx=1.21.0=py310h812590d_0
