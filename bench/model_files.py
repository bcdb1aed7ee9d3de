"""Facts read from ONNX files."""

from pathlib import Path

import onnx


def _inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def input_names(path: Path) -> list[str]:
    return [value.name for value in _inputs(onnx.load(path))]


def has_dynamic_batch(path: Path) -> bool:
    return all(
        len(dims := value.type.tensor_type.shape.dim) > 0 and dims[0].dim_value <= 0
        for value in _inputs(onnx.load(path))
    )
