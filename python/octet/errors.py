"""Octet's exceptions. Their messages name the file or node, the cause and the remedy."""


class Error(Exception):
    """The base of Octet's exceptions."""


class InvalidInputError(Error, ValueError):
    """A bad model, data or setting."""


class UnsupportedError(Error, NotImplementedError):
    """Valid ONNX, or an option of ONNX Runtime, that Octet does not handle."""


class FileError(Error, OSError):
    """A file cannot be found, read or written."""


class OutOfResourcesError(Error, MemoryError):
    """Memory or disk space ran out, or a stated limit was passed."""


class CancelledError(Error):
    """The work was asked to end."""


class OctetWarning(UserWarning):
    """What the `octet` program prints as a warning."""


def _type_of(code: int) -> type[Error]:
    """For the native module: the exception for an ErrorCode of <octet/result.h>."""
    types = InvalidInputError, UnsupportedError, FileError, OutOfResourcesError, CancelledError
    return dict(enumerate(types, start=1)).get(code, Error)
