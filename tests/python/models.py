"""Small models for the tests."""

import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx.parser
import onnxruntime

Array = npt.NDArray[Any]
EXAMPLE = Path("examples/fashion_mnist").absolute()
CLASSIFIER = EXAMPLE / "model.onnx"

# It runs for as long as `count` says.
COUNTING = """
    (int64 count, float start) => (float total) {
        go = Constant<value = bool {1}>()
        total = Loop(count, go, start) <body = b (int64 i, bool c, float x) => (bool d, float y) {
            d = Identity(c)
            one = Constant<value = float {1}>()
            y = Add(x, one)
        }>
    }"""
FOREVER = {"count": np.array(2**62), "start": np.array(0, np.float32)}


def parse(graph: str, **metadata: str) -> bytes:
    """From a graph in ONNX's text form, without its name."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> g {graph}')
    onnx.helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())


def with_weights(graph: str, inputs: int = 1, seed: int = 0) -> bytes:
    """Its further inputs become random weights, positive ones if their names start with var."""
    model = onnx.load_from_string(parse(graph))
    random = np.random.default_rng(seed)
    for port in model.graph.input[inputs:]:
        shape = [axis.dim_value for axis in port.type.tensor_type.shape.dim]
        values = random.normal(0, np.prod(shape) ** -0.25, shape)
        if port.name.startswith("var"):
            values = random.uniform(0.5, 2, shape)
        tensor = onnx.numpy_helper.from_array(values.astype(np.float32), port.name)
        model.graph.initializer.append(tensor)
    del model.graph.input[inputs:]
    return bytes(model.SerializeToString())


def weights_of(model: Path) -> dict[str, Array]:
    tensors = onnx.load(model).graph.initializer
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def samples(name: str, count: int) -> dict[str, Array]:
    with np.load(EXAMPLE / f"{name}.npz") as arrays:
        return {key: arrays[key][:count] for key in arrays}


def reference(model: Path | bytes, inputs: dict[str, Array]) -> list[Array]:
    """ONNX Runtime's outputs."""
    return list(onnxruntime.InferenceSession(model).run(None, inputs))


def run_script(script: str, *arguments: str | Path) -> str:
    """Its output, from a process of its own in which this module can be imported."""
    path = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
    command = [sys.executable, "-c", path + textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class OnlyDLPack:
    """An array of another library."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __dlpack__(self, **options: Any) -> object:  # noqa: ANN401
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()
