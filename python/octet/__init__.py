"""Turns float ONNX models into int8, and runs them on the CPU.

>>> report = octet.quantize("model.onnx", data, "model.int8.onnx")
>>> outputs = octet.Model("model.int8.onnx").run({"image": pixels})
"""

from octet import _native, ort
from octet.distributed import Rank, join_job
from octet.errors import (
    CancelledError,
    Error,
    FileError,
    InvalidInputError,
    OctetWarning,
    OutOfResourcesError,
    UnsupportedError,
)
from octet.model import Cancel, Model, State, TensorInfo
from octet.reports import (
    BenchmarkReport,
    ConvertReport,
    Evaluation,
    ModelInfo,
    QuantizeReport,
    Report,
    TrainReport,
    TuneReport,
)
from octet.toolkit import benchmark, convert, evaluate, inspect, quantize, train, tune
from octet.training import Trainer, TrainEvent

__all__ = [
    "BenchmarkReport",
    "Cancel",
    "CancelledError",
    "ConvertReport",
    "Error",
    "Evaluation",
    "FileError",
    "InvalidInputError",
    "Model",
    "ModelInfo",
    "OctetWarning",
    "OutOfResourcesError",
    "QuantizeReport",
    "Rank",
    "Report",
    "State",
    "TensorInfo",
    "TrainEvent",
    "TrainReport",
    "Trainer",
    "TuneReport",
    "UnsupportedError",
    "benchmark",
    "convert",
    "evaluate",
    "inspect",
    "join_job",
    "ort",
    "quantize",
    "train",
    "tune",
]

__version__ = _native.version()
