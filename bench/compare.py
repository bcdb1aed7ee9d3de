"""Benchmarks Octet against ONNX Runtime and OpenVINO, each with its own tool's int8 model."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from itertools import product
from pathlib import Path

import arrays
import catalog
from accuracy import Accuracy, Evaluator
from arrays import Tensors
from cache import atomic_write, fingerprint
from comparison import footprint, harness, macs, peak, results, timing, workloads
from comparison.contestants import CONTESTANTS, Contestant
from comparison.harness import Field, Harness
from comparison.results import Row, Table
from model_files import has_dynamic_batch
from runtimes import Runtime, Session, backend, shapes_of
from workspace import Workspace

MEMORY_CALLS = 3  # Some runtimes settle their memory plan only on the second.
LEAST_CALLS_FOR_P99 = 100


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    names = [*catalog.MODELS, *catalog.VARIANTS]
    add("--models", nargs="+", choices=names, default=catalog.BENCHMARK)
    add("--batch", nargs="+", type=int, default=[1, 8], help="default: 1 8")
    add("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    add("--seconds", type=float, default=20, help="per model, batch and thread count (default: 20)")
    add("--speed-only", action="store_true", help="skip accuracy, load time and memory")
    add("--full", action="store_true", help="score on eval_full.npz where there is one")
    args = harness.parse_arguments(
        parser, [name for name in CONTESTANTS if name != "ort-octet-file"]
    )
    if min(args.batch) < 1:
        parser.error("--batch must be at least 1")
    return args


def score(args: argparse.Namespace, name: str, contestant: Contestant, path: Path) -> Accuracy:
    """Kept on disk until the file, the data or the runtime changes."""
    space: Workspace = args.workspace
    data, runtime = space.data(name, "eval_full" if args.full else "eval"), contestant.runtime
    engine = args.octet.path if runtime is Runtime.OCTET else backend(runtime).version()
    key = fingerprint(path, data, engine, contestant.mode, harness.cpu_name())
    file = space.root / f"scores/{name}.{key}.json"
    if not file.exists():
        evaluate = Evaluator(space, args.octet, name, full=args.full, threads=max(args.threads))
        with atomic_write(file) as temporary:
            temporary.write_text(json.dumps(asdict(evaluate(runtime, path, contestant.mode))))
    return Accuracy(**json.loads(file.read_text()))


def run_all(session: Session, calls: list[Tensors]) -> None:
    for call in calls:
        session.run(call)


def batch_of(space: Workspace, name: str, batch: int) -> list[Tensors]:
    """One call, or one for each sample if the model's batch size is fixed."""
    samples = arrays.load_calls(space.data(name, "eval"))
    if "attention_mask" in samples[0]:
        samples = workloads.full_rows(samples)
    if any(shapes_of(sample) != shapes_of(samples[0]) for sample in samples):
        samples = samples[:1]
    calls = [samples[i % len(samples)] for i in range(batch)]
    joins = batch > 1 and has_dynamic_batch(space.model(name))
    return [arrays.concatenate(calls)] if joins else calls


def row_of(timings: timing.Timings, multiply_adds: int) -> Row:
    row: Row = {"median_ms": 1e3 * timings.median, "calls": timings.calls}
    if timings.calls >= LEAST_CALLS_FOR_P99:
        row["p99_ms"] = 1e3 * timings.percentile(99)
    if multiply_adds:
        row["gmacs"] = multiply_adds / timings.median / 1e9
    return row


def races(args: argparse.Namespace, bench: Harness, name: str, field: Field) -> Iterator[Table]:
    space: Workspace = args.workspace
    for batch, threads in product(args.batch, args.threads):
        calls = batch_of(space, name, batch)
        shapes = shapes_of(calls[0])
        sessions, notes = field.start(threads, calls[0], shapes)
        times = timing.alternate(
            {who: partial(run_all, session, calls) for who, session in sessions.items()},
            args.seconds,
        )
        sessions.clear()
        if len(calls) > 1:
            notes.append(f"The model's batch size is fixed, so a batch is {batch} calls.")
        notes.append(peak.describe(args.octet.path.parent, threads))

        multiply_adds = (macs.count(space.model(name), shapes) or 0) * len(calls)
        rows = {who: row_of(timings, multiply_adds) for who, timings in times.items()}
        for who in [] if args.speed_only else rows:
            contestant = CONTESTANTS[who]
            path = field.files[contestant]
            subject = footprint.Subject(contestant.runtime, contestant.mode, path, threads, shapes)
            rows[who] |= asdict(footprint.measure(subject, partial(list, calls[:1] * MEMORY_CALLS)))
            rows[who]["accuracy"] = str(score(args, name, contestant, path))
        baseline = results.add_speeds(rows, partial(timing.speed_up, times))
        yield bench.table(results.title_of(name, f"batch {batch}", threads), baseline, rows, notes)


def tables(args: argparse.Namespace, bench: Harness) -> Iterator[Table]:
    for name in args.models:
        field = bench.field(name)
        if field.files and not args.prepare_only:
            yield from races(args, bench, name, field)


def main() -> None:
    args = parse_arguments()
    bench = Harness(args, args.models)
    bench.publish(tables(args, bench))


if __name__ == "__main__":
    harness.run(main)
