"""Compares Octet with ONNX Runtime on a model that quantizes its values while it runs.

There, a last bit that differs can move a value to the next level, and each later layer adds such
flips. So this also shows how far ONNX Runtime drifts from itself, and compares each stretch between
two roundings on the same inputs.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import arrays
import metrics
import octet_wheel
import workspace
from arrays import Array, Tensors
from comparison import markdown, timing
from runtimes import ort

# Each rounds its first input.
ROUNDING = ("DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM")
GIVEN = "/given"


def _sqnr(expected: Array, actual: Array) -> float:
    return metrics.sqnr_db([(expected, actual)]) if expected.shape == actual.shape else -np.inf


def _spread(name: str, sqnrs: list[float]) -> list[str]:
    ordered = sorted(sqnrs)
    return [name, *(f"{ordered[i]:.1f}" for i in (0, len(ordered) // 2, -1))]


def _nudged(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each float vector, such as a bias, moves by its last bit."""
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) == 1:
            values = numpy_helper.to_array(tensor)
            if values.size > 8:  # Shorter ones may be settings.
                tensor.CopyFrom(numpy_helper.from_array(np.nextafter(values, np.inf), tensor.name))
    return model


def _cut_points(model: onnx.ModelProto, after: list[str]) -> list[str]:
    nodes = model.graph.node
    rounded = {node.input[0] for node in nodes if node.op_type in ROUNDING}
    return [out for node in nodes for out in node.output if out in rounded or node.op_type in after]


def _showing(model: onnx.ModelProto, values: list[str]) -> onnx.ModelProto:
    new = [value for value in values if all(value != output.name for output in model.graph.output)]
    model.graph.output.extend(
        helper.make_tensor_value_info(value, onnx.TensorProto.FLOAT, None) for value in new
    )
    return model


def _cut(model: onnx.ModelProto, values: Tensors) -> onnx.ModelProto:
    """The readers of the values take them from new inputs."""
    for node in model.graph.node:
        node.input[:] = [name + GIVEN if name in values else name for name in node.input]
    model.graph.input.extend(
        helper.make_tensor_value_info(name + GIVEN, onnx.TensorProto.FLOAT, value.shape)
        for name, value in values.items()
    )
    return model


def _saved(model: onnx.ModelProto, scratch: str) -> Path:
    path = Path(scratch, "model.onnx")
    onnx.save(model, path)
    return path


def _whole_model_rows(path: Path, calls: list[Tensors], scratch: str) -> list[list[str]]:
    """Of each call, the output that differs most counts."""
    from runtimes import octet

    reference = ort.load_exact(path, 1)
    expected = [reference.run(call) for call in calls]
    others = {
        "Octet": octet.load(path, 1).run,
        "ONNX Runtime, default kernels": ort.load(path, 1).run,
        "ONNX Runtime, vectors moved by their last bit": ort.load_exact(
            _saved(_nudged(onnx.load(path)), scratch), 1
        ).run,
    }

    def least(wanted: Tensors, actual: Tensors) -> float:
        return min(_sqnr(value, actual[name]) for name, value in wanted.items())

    return [
        _spread(name, list(map(least, expected, map(run, calls)))) for name, run in others.items()
    ]


def _stretches(path: Path, call: Tensors, after: list[str], scratch: str) -> dict[str, float]:
    """The SQNR of each stretch, by its end, if it starts from ONNX Runtime's values."""
    from runtimes import octet

    model = onnx.load(path)
    points = _cut_points(model, after)
    values = ort.load_exact(_saved(_showing(model, points), scratch), 1).run(call)
    cut = _saved(_cut(model, {name: values[name] for name in points}), scratch)
    actual = octet.load(cut, 1).run(call | {name + GIVEN: values[name] for name in points})
    return {name: _sqnr(value, actual[name]) for name, value in values.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", type=Path)
    add("data", type=Path, help="an .npz file of samples, or a folder of calls")
    add("--cut-after", nargs="+", default=[], metavar="OP", help="these also end a stretch")
    add("--threads", type=int, nargs="*", default=[1, 2], help="for the timing of the first call")
    add("--seconds", type=float, default=5, help="for each thread count")
    workspace.add_arguments(parser)
    args = parser.parse_args()
    octet_wheel.use(args.octet.path.parent / octet_wheel.IN_BAZEL_BIN)
    from runtimes import octet  # It imports that wheel.

    calls = arrays.load_calls(args.data)
    with tempfile.TemporaryDirectory() as scratch:
        rows = _whole_model_rows(args.model, calls, scratch)
        stretches = _stretches(args.model, calls[0], args.cut_after, scratch)
    rows.append(_spread(f"Octet, {len(stretches)} stretches", list(stretches.values())))
    print(f"SQNR in dB against ONNX Runtime's kernels that never saturate, on {len(calls)} calls:")
    print("", markdown.grid(["", "Least", "Median", "Most"], rows), "", sep="\n")
    print("The worst stretch ends at", min(stretches, key=stretches.__getitem__))
    for threads in args.threads:
        runs = {
            "ours": partial(octet.load(args.model, threads).run, calls[0]),
            "theirs": partial(ort.load(args.model, threads).run, calls[0]),
        }
        ratio = timing.speed_up(timing.alternate(runs, args.seconds), "ours", "theirs")
        print(f"On {threads} thread(s), Octet is {ratio.middle:.2f} times as fast.")


if __name__ == "__main__":
    main()
