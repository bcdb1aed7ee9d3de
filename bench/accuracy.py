"""Scores a model file on its task, and against the fp32 original in ONNX Runtime."""

import argparse
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

import arrays
import catalog
import metrics
import workspace
from arrays import Tensors
from cache import fingerprint
from catalog import Metric
from octet_cli import OctetCli, OctetError
from runtimes import Runtime, backend, shapes_of
from workspace import Workspace


@dataclass(frozen=True)
class Accuracy:
    samples: int
    sqnr_db: float  # Of the worst output.
    metric: str | None = None
    score: float | None = None
    fp32_score: float | None = None
    agreement: float | None = None  # Percentage of samples with the same top class as fp32.

    def __str__(self) -> str:
        parts = [f"SQNR {self.sqnr_db:.1f} dB"]
        if self.agreement is not None:
            parts.insert(0, f"agreement {self.agreement:.1f}")
        if self.score is not None:
            parts.insert(0, f"{self.metric} {self.score:.1f} (fp32 {self.fp32_score:.1f})")
        return f"{', '.join(parts)}; {self.samples} samples"


def infer(
    runtime: Runtime, path: Path, calls: list[Tensors], threads: int, mode: str = ""
) -> list[Tensors]:
    """Runs the calls in this process."""
    shapes = shapes_of(calls[0])
    alike = all(shapes_of(call) == shapes for call in calls)
    session = backend(runtime).load(path, threads, shapes if alike else None, mode)
    return [{name: array.copy() for name, array in session.run(call).items()} for call in calls]


class Evaluator:
    """Scores files that derive from one model of the catalog, all on the same samples."""

    def __init__(
        self,
        space: Workspace,
        octet: OctetCli,
        name: str,
        *,
        full: bool = False,
        samples: int | None = None,
        threads: int = 1,
    ) -> None:
        self._octet, self._threads = octet, threads
        data = space.data(name, "eval_full" if full else "eval")
        self._calls = arrays.load_calls(data, samples)
        self._metric = Metric.SQNR if space.has_random_weights(name) else catalog.find(name).metric
        if self._metric is not Metric.SQNR:
            with np.load(data) as archive:
                self._labels = archive[arrays.LABELS][:samples]
        key = fingerprint(space.model(name), data, len(self._calls))
        self._reference = self._cached(space.model(name), space.root / f"fp32/{name}.{key}.npz")

    def _cached(self, model: Path, file: Path) -> list[Tensors]:
        if not file.exists():
            outputs = infer(Runtime.ORT, model, self._calls, self._threads)
            if any(shapes_of(output) != shapes_of(outputs[0]) for output in outputs):
                return outputs
            arrays.save(file, {name: np.stack([o[name] for o in outputs]) for name in outputs[0]})
        stacked = arrays.load(file)
        return [dict(zip(stacked, row, strict=True)) for row in zip(*stacked.values(), strict=True)]

    def __call__(self, runtime: Runtime, path: Path, mode: str = "") -> Accuracy:
        if runtime is Runtime.OCTET:
            outputs = self._octet.run(path, self._calls, self._threads, mode)
        else:
            outputs = infer(runtime, path, self._calls, self._threads, mode)
        sqnr = min(metrics.output_sqnr_db(self._reference, outputs).values())
        if self._metric is Metric.SQNR:
            return Accuracy(len(outputs), sqnr)
        score, fp32_score = (
            metrics.task_score(self._metric, self._calls, results, self._labels)
            for results in (outputs, self._reference)
        )
        agreement = None
        if self._metric in (Metric.TOP1, Metric.ACCURACY):
            same = metrics.classes(outputs) == metrics.classes(self._reference)
            agreement = 100 * float(same.mean())
        return Accuracy(len(outputs), sqnr, self._metric.value, score, fp32_score, agreement)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*catalog.MODELS, *catalog.VARIANTS])
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="default: the original")
    parser.add_argument("--runtime", type=Runtime, choices=list(Runtime), default=Runtime.OCTET)
    parser.add_argument("--full", action="store_true", help="use eval_full.npz where there is one")
    parser.add_argument("--samples", type=int, help="use only the first so many")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--json", action="store_true", help="print one JSON object per file")
    workspace.add_arguments(parser)
    args = parser.parse_intermixed_args()

    space: Workspace = args.workspace
    space.require(args.name)
    for path in args.files:
        if not path.is_file():
            parser.error(f"{path} is not a file")
    evaluate = Evaluator(
        space, args.octet, args.name, full=args.full, samples=args.samples, threads=args.threads
    )
    for path in args.files or [space.model(args.name)]:
        try:
            result = evaluate(args.runtime, path)
        except OctetError as error:
            raise SystemExit(error) from None
        record = {"path": str(path), **asdict(result)}
        print(json.dumps(record) if args.json else f"{path}: {result}", flush=True)


if __name__ == "__main__":
    main()
