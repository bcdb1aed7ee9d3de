# Bazel has a prefix of its own: it is built against an older protobuf and abseil than libonnx.
channels: [conda-forge, nodefaults]
dependencies:
  - bazel=7.7.1=hb33958a_1
