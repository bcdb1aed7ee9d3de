"""Times each operator alone in Octet and in ONNX Runtime, with one thread, and compares results.

Exits with 1 if results differ, an operator has no case, or a ratio is over the limit.
"""

import argparse
import fnmatch
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import octet_wheel
from arrays import Tensors
from comparison import timing
from operator_cases import Case, Weights, all_cases

ROOT = Path(__file__).resolve().parent.parent
LIMIT = 2.0
RANDOM = ("Random", "Bernoulli", "Multinomial")
MOST_ERROR = 1e-3  # Of the norm of an output.


@dataclass(frozen=True)
class Contestant:
    """A call reads and writes the same arrays each time, so that Python adds next to nothing."""

    call: Callable[[], object]
    outputs: Tensors


@dataclass(frozen=True)
class Row:
    name: str
    octet_seconds: float
    ort_seconds: float
    ratio: float
    agrees: bool

    def __str__(self) -> str:
        times = f"{self.octet_seconds * 1e6:10.1f} {self.ort_seconds * 1e6:10.1f}"
        return f"{self.name:32} {times} {self.ratio:7.2f}" + ("" if self.agrees else "  DIFFERS")


def declare(arrays: Tensors) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    ]


def make_model(case: Case) -> tuple[onnx.ModelProto, Tensors]:
    """The outputs have no types yet."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(case.inputs)]
    named = dict(zip(names, case.inputs, strict=True))
    feed = {name: np.array(x, order="C") for name, x in named.items() if isinstance(x, np.ndarray)}
    stored = [
        numpy_helper.from_array(x.values, n) for n, x in named.items() if isinstance(x, Weights)
    ]
    outputs = [f"y{i}" for i in range(case.outputs)]
    read = names[:1] if case.operator == "If" else names  # Its branches capture the others.
    node = helper.make_node(case.operator, read, outputs, **case.attributes)
    ports = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = helper.make_graph([node], case.name, declare(feed), ports, stored)
    opsets = [helper.make_opsetid("", case.opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed


def ort_contestant(model: onnx.ModelProto, feed: Tensors) -> Contestant:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [port.name for port in model.graph.output]
    outputs = {name: np.array(y) for name, y in zip(names, session.run(names, feed), strict=True)}
    binding = session.io_binding()
    for bind, arrays in ((binding.bind_input, feed), (binding.bind_output, outputs)):
        for name, x in arrays.items():
            bind(name, "cpu", 0, x.dtype, x.shape, x.ctypes.data)
    return Contestant(lambda: session.run_with_iobinding(binding), outputs)


def octet_contestant(model: onnx.ModelProto, feed: Tensors, like: Tensors) -> Contestant:
    import octet  # From the wheel that main() has named.

    outputs = {name: np.zeros_like(y) for name, y in like.items()}
    del model.graph.output[:]
    model.graph.output.extend(declare(outputs))
    loaded = octet.Model(model.SerializeToString(), threads=1)
    return Contestant(lambda: loaded.run(feed, out=outputs), outputs)


def agree(ours: Tensors, theirs: Tensors) -> bool:
    pairs = [(ours[name].astype(np.float64), y.astype(np.float64)) for name, y in theirs.items()]
    return all(np.linalg.norm(a - b) <= MOST_ERROR * np.linalg.norm(b) for a, b in pairs)


def measure(case: Case, seconds: float) -> Row | None:
    """None if ONNX Runtime does not run the case."""
    model, feed = make_model(case)
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    try:
        theirs = ort_contestant(model, feed)
    except (errors.NotImplemented, errors.Fail, errors.InvalidGraph) as error:
        print(f"{case.name:32} not in ONNX Runtime: {str(error).strip()[-60:]}")
        return None
    ours = octet_contestant(model, feed, theirs.outputs)
    times = timing.alternate({"octet": ours.call, "ort": theirs.call}, seconds)
    ratio = timing.speed_up(times, "ort", over="octet").middle
    agrees = case.operator.startswith(RANDOM) or agree(ours.outputs, theirs.outputs)
    return Row(case.name, times["octet"].median, times["ort"].median, ratio, agrees)


def operators_without_case(cases: list[Case]) -> set[str]:
    table = (ROOT / "docs/operators.md").read_text().partition("## Operator table")[2]
    return set(re.findall(r"^\| (\w+) \| \d", table, re.MULTILINE)) - {c.operator for c in cases}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="operators or cases, as in TopK or 'Reduce*:pixels'"
    )
    parser.add_argument("--seconds", type=float, default=0.3, help="for each case")
    parser.add_argument("--wheel", type=Path, default=ROOT / "bazel-bin" / octet_wheel.IN_BAZEL_BIN)
    arguments = parser.parse_args()
    octet_wheel.use(arguments.wheel)
    cases = all_cases()
    if missing := operators_without_case(cases):
        raise SystemExit(f"Add cases to operator_cases.py for {', '.join(sorted(missing))}.")
    chosen: dict[str, Case] = {}
    for pattern in arguments.names or ["*"]:
        found = {c.name: c for c in cases if fnmatch.filter([c.name, c.operator], pattern)}
        if not found:
            parser.error(f"no case is named {pattern}")
        chosen |= found

    print(f"{'Case':32} {'Octet, us':>10} {'ORT, us':>10} {'Ratio':>7}")
    rows = []
    for case in chosen.values():
        if row := measure(case, arguments.seconds):
            print(row, flush=True)
            rows.append(row)
    failed = sorted((r for r in rows if r.ratio > LIMIT or not r.agrees), key=lambda r: -r.ratio)
    if rows:
        mean, worst = np.exp(np.mean(np.log([r.ratio for r in rows]))), max(r.ratio for r in rows)
        print(f"\n{len(rows)} cases: geometric mean {mean:.2f}, worst {worst:.2f}")
    if failed:
        raise SystemExit(
            "\n".join([f"{len(failed)} differ or are over {LIMIT}:", *map(str, failed)])
        )


if __name__ == "__main__":
    main()
