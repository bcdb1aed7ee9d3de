"""ONNX Runtime's names for the exceptions that Octet raises in their place."""

from octet import errors

Fail = RuntimeException = errors.Error
InvalidArgument = InvalidGraph = InvalidProtobuf = errors.InvalidInputError
NoSuchFile = errors.FileError
NotImplemented = errors.UnsupportedError
