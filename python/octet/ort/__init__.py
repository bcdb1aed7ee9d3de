"""Stands in for `onnxruntime`: write `from octet import ort` for `import onnxruntime as ort`.

For a library that imports `onnxruntime` itself, call `ort.install()` before importing it.
"""

import sys

from octet.errors import Error
from octet.ort import capi
from octet.ort._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from octet.ort._session import PROVIDER, InferenceSession, ModelMetadata, NodeArg

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "install",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

# The release of ONNX Runtime whose interface this follows. Programs compare it with a minimum.
__version__ = "1.24.0"


def install() -> None:
    """Makes every later `import onnxruntime` in this process give this module."""
    this = sys.modules[__name__]
    if sys.modules.setdefault("onnxruntime", this) is not this:
        raise Error("onnxruntime is already imported; call install() before any module imports it")


def get_available_providers() -> list[str]:
    """Octet runs on the CPU."""
    return [PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    """Octet runs on the CPU."""
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Does nothing: Octet prints nothing."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing: Octet prints nothing."""


def disable_telemetry_events() -> None:
    """Does nothing: Octet sends nothing."""
