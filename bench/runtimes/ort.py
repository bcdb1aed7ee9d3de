"""ONNX Runtime's CPU provider."""

from pathlib import Path

import onnxruntime

from arrays import Tensors
from runtimes import Shapes

onnxruntime.set_default_logger_severity(3)


class Session:
    def __init__(self, path: Path, options: onnxruntime.SessionOptions) -> None:
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))


def version() -> str:
    return f"ONNX Runtime {onnxruntime.__version__}"


def load(path: Path, threads: int, shapes: Shapes | None = None, mode: str = "") -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return Session(path, options)


def load_exact(path: Path, threads: int) -> Session:
    """With slower int8 kernels, whose sums never saturate."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.add_session_config_entry("session.disable_quant_qdq", "1")  # Q/DQ groups run in float.
    return Session(path, options)
