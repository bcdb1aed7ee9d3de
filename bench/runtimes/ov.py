"""OpenVINO's CPU plugin."""

from pathlib import Path

import openvino

from arrays import Tensors
from runtimes import Shapes


class Session:
    def __init__(self, model: openvino.CompiledModel, output_names: list[str]) -> None:
        self._request = model.create_infer_request()
        self._outputs = output_names

    def run(self, inputs: Tensors) -> Tensors:
        results = self._request.infer(inputs, share_inputs=True, share_outputs=True)
        return dict(zip(self._outputs, results.to_tuple(), strict=True))


def version() -> str:
    return f"OpenVINO {openvino.get_version().partition('-')[0]}"


def defaults_to_fp32() -> bool:
    precision = openvino.Core().get_property("CPU", "INFERENCE_PRECISION_HINT")
    return bool(precision == openvino.Type.f32)


def load(path: Path, threads: int, shapes: Shapes | None = None, mode: str = "") -> Session:
    """Computes floats in fp32, unless `mode` is "default": that is bf16 where the CPU has it."""
    core = openvino.Core()
    model = core.read_model(path)
    if shapes:  # Static shapes are faster.
        model.reshape({name: list(shape) for name, shape in shapes.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # No other runtime is pinned.
    }
    if mode != "default":
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    names = [output.any_name for output in model.outputs]
    return Session(core.compile_model(model, "CPU", settings), names)
