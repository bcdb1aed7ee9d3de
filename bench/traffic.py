"""Replays requests of changing shapes on Octet, ONNX Runtime and OpenVINO."""

import argparse
import statistics
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import numpy as np

from comparison import footprint, harness, replay, results
from comparison.contestants import CONTESTANTS
from comparison.harness import Field, Harness
from comparison.results import Row, Table
from comparison.workloads import WORKLOADS, Workload


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    add("--threads", nargs="+", type=int, default=[1], help="default: 1")
    add("--seconds", type=float, default=60, help="per model and thread count (default: 60)")
    add("--shapes", type=int, default=0, metavar="N", help="also measure memory over N shapes")
    return harness.parse_arguments(parser, list(CONTESTANTS))


def row_of(replayed: replay.Replay) -> Row:
    milliseconds = 1e3 * np.array(replayed.seconds)
    row: Row = {
        "mean_ms": float(milliseconds.mean()),
        "p99_ms": float(np.percentile(milliseconds, 99)),
        "calls": len(milliseconds),
    }
    if replayed.new_shape_ratios:
        row["new_shape"] = statistics.median(replayed.new_shape_ratios)
    return row


def race(
    args: argparse.Namespace, bench: Harness, workload: Workload, field: Field, threads: int
) -> Table:
    requests = workload.requests(args.workspace)
    warm_up = next(requests)
    sessions, notes = field.start(threads, warm_up, None)
    replays = replay.alternate(sessions, warm_up, requests, args.seconds)
    sessions.clear()
    rows = {name: row_of(replayed) for name, replayed in replays.items()}
    if args.shapes > 0:
        calls = partial(workload.distinct_requests, args.workspace, args.shapes)
        for contestant in map(CONTESTANTS.__getitem__, rows):
            path = field.files[contestant]
            subject = footprint.Subject(contestant.runtime, contestant.mode, path, threads, None)
            rows[contestant.name] |= asdict(footprint.measure(subject, calls))
        notes.append(f"Memory is over {len(workload.smallest_shapes(args.shapes)):,} shapes.")
    baseline = results.add_speeds(rows, partial(replay.speed_up, replays))
    title = results.title_of(workload.model, workload.description, threads)
    return bench.table(title, baseline, rows, notes)


def tables(args: argparse.Namespace, bench: Harness) -> Iterator[Table]:
    for workload in map(WORKLOADS.__getitem__, args.models):
        field = bench.field(workload.model)
        if field.files and not args.prepare_only:
            yield from (race(args, bench, workload, field, threads) for threads in args.threads)


def main() -> None:
    args = parse_arguments()
    bench = Harness(args, [WORKLOADS[name].model for name in args.models])
    bench.publish(tables(args, bench))


if __name__ == "__main__":
    harness.run(main)
