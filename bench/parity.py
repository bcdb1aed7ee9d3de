"""Checks that Octet and ONNX Runtime compute the same outputs. Exits with 1 if any check fails."""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

import arrays
import catalog
import metrics
import workspace
from accuracy import Evaluator
from arrays import Array, Tensors
from model_files import has_dynamic_batch
from octet_cli import OctetError
from runtimes import Runtime, ort
from workspace import Workspace

MAX_SCORE_GAP = 1.5


@dataclass(frozen=True)
class Check:
    passed: bool
    description: str


def _cropped(array: Array, size: tuple[int, ...]) -> Array:
    window = [slice(None)] * (array.ndim - len(size)) + [slice(length) for length in size]
    return np.ascontiguousarray(array[tuple(window)])


def _other_shapes(path: Path, model: catalog.Model, calls: list[Tensors]) -> list[Tensors]:
    batches = [arrays.concatenate(calls)] if len(calls) > 1 and has_dynamic_batch(path) else []
    return batches + [
        {name: _cropped(array, size) for name, array in calls[0].items()}
        for size in model.other_sizes
    ]


def check_outputs(args: argparse.Namespace, name: str) -> Iterator[Check]:
    space: Workspace = args.workspace
    model, path, data = catalog.find(name), space.model(name), space.data(name, "eval")
    calls = arrays.load_calls(data, args.samples)
    # Without VNNI, ONNX Runtime's default int8 kernels saturate on full-range weights.
    reference = ort.load_exact(path, args.threads)
    goal = args.min_sqnr_int8 if model.quantized else args.min_sqnr

    def compare(case: str, expected: list[Tensors], actual: list[Tensors]) -> Check:
        sqnr = metrics.output_sqnr_db(expected, actual)
        outputs = ", ".join(f"{output} {db:.1f} dB" for output, db in sqnr.items())
        return Check(min(sqnr.values()) >= goal, f"{case}: {outputs}")

    expected = [reference.run(call) for call in calls]
    if data.is_dir():
        yield compare(f"{len(calls)} calls", expected, args.octet.run(path, calls, args.threads))
    else:
        joined = args.octet.run_samples(path, arrays.concatenate(calls), args.threads)
        yield compare(f"{len(calls)} samples", [arrays.concatenate(expected)], [joined])
    if others := _other_shapes(path, model, calls):
        for call, actual in zip(others, args.octet.run(path, others, args.threads), strict=True):
            shape = "x".join(map(str, next(iter(call.values())).shape))
            yield compare(shape, [reference.run(call)], [actual])


def check_calibration(args: argparse.Namespace, name: str) -> Iterator[Check]:
    if catalog.find(name).quantized:
        return
    space: Workspace = args.workspace
    with tempfile.TemporaryDirectory() as scratch:
        out = (args.keep or Path(scratch)) / f"{name}.int8.onnx"
        out.parent.mkdir(parents=True, exist_ok=True)
        flags = ["--data", space.data(name, "calib"), "--threads", args.threads, "--json"]
        if args.calibration_samples:
            flags += ["--samples", args.calibration_samples]
        summary = json.loads(args.octet("calibrate", space.model(name), *flags, "-o", out))
        onnx.checker.check_model(out, full_check=True)
        yield Check(True, f"valid ONNX, {summary['int8_mac_share']:.1%} of multiply-adds in int8")

        evaluate = Evaluator(space, args.octet, name, full=args.full, threads=args.threads)
        ours, theirs = evaluate(Runtime.OCTET, out), evaluate(Runtime.ORT, out)
    if ours.score is not None and theirs.score is not None:
        # On few samples, a single one is worth more than the allowed gap.
        close = abs(ours.score - theirs.score) <= max(MAX_SCORE_GAP, 100 / ours.samples + 1e-6)
    else:
        close = abs(min(ours.sqnr_db, 60) - min(theirs.sqnr_db, 60)) <= MAX_SCORE_GAP
    yield Check(close, f"int8 in Octet: {ours}. In ONNX Runtime: {theirs}")


def guarded(
    check: Callable[[argparse.Namespace, str], Iterator[Check]], args: argparse.Namespace, name: str
) -> Iterator[Check]:
    """One model's failure must not hide the others."""
    try:
        yield from check(args, name)
    except OctetError as error:
        yield Check(False, str(error))
    except Exception as error:  # ONNX's and ONNX Runtime's errors share no other base.
        yield Check(False, f"{type(error).__name__}: {error}")


def main() -> None:
    known = [*catalog.MODELS, *catalog.VARIANTS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"default: all of {' '.join(known)}")
    add("--samples", type=int, default=3)
    add("--threads", type=int, default=1)
    add("--min-sqnr", type=float, default=70, help="in dB (default: 70)")
    add("--min-sqnr-int8", type=float, default=20, help="for other tools' int8 files (default: 20)")
    add("--calibrate", action="store_true", help="also check the file that calibrate writes")
    add("--calibration-samples", type=int, metavar="N")
    add("--full", action="store_true", help="score int8 on eval_full.npz where there is one")
    add("--keep", type=Path, metavar="DIR", help="keep the int8 files there")
    workspace.add_arguments(parser)
    args = parser.parse_intermixed_args()
    if unknown := set(args.names) - set(known):
        parser.error(f"unknown model {unknown.pop()}: choose from {' '.join(known)}")
    args.octet.require()

    results = []
    for name in args.names or known:
        args.workspace.require(name)
        for check in [check_outputs, check_calibration] if args.calibrate else [check_outputs]:
            for result in guarded(check, args, name):
                verdict = "ok" if result.passed else "FAIL"
                print(f"{verdict:5}{name:18}{result.description}", flush=True)
                results.append(result.passed)
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    raise SystemExit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
