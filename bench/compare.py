"""Benchmarks Octet against ONNX Runtime and OpenVINO, each with its own tool's int8 model."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path

import arrays
import catalog
import workspace
from accuracy import Accuracy, Evaluator
from arrays import Tensors
from cache import atomic_write, fingerprint
from comparison import chart, footprint, macs, markdown, peak, timing
from comparison.contestants import CONTESTANTS, Contestant, model_file
from comparison.job import Job
from comparison.results import Entry, Race
from model_files import has_dynamic_batch
from octet_cli import OctetError
from runtimes import Runtime, Session, backend, shapes_of
from workspace import BENCH, Workspace


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    names = [*catalog.MODELS, *catalog.VARIANTS]
    add("--models", nargs="+", choices=names, default=catalog.BENCHMARK)
    add("--contestants", nargs="+", choices=[*CONTESTANTS, *map(str, Runtime)], default=CONTESTANTS)
    add("--batch", nargs="+", type=int, default=[1, 8], help="default: 1 8")
    add("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    add("--seconds", type=float, default=20, help="per model, batch and thread count (default: 20)")
    add("--speed-only", action="store_true", help="skip accuracy, load time and memory")
    add("--full", action="store_true", help="score on eval_full.npz where there is one")
    add("--calibration-samples", type=int, metavar="N", help="default: 8 to 64, by model")
    add("--octet-int8", metavar="FILE", help="instead of calibrating; {} is the model's name")
    add("--prepare-only", action="store_true", help="make the contestants' files and stop")
    add("--shared", type=Path, metavar="SHARED_DIR", help="make missing models and data from it")
    add("--library", type=Path, help="default: liboctet.so beside the octet program")
    add("--out", type=Path, metavar="STEM", help="write STEM.md and STEM.svg")
    workspace.add_arguments(parser)
    args = parser.parse_args()
    if min(args.batch + args.threads) < 1:
        parser.error("--batch and --threads must be at least 1")
    if args.octet_int8 and len(args.models) > 1 and "{}" not in args.octet_int8:
        parser.error("with several --models, --octet-int8 needs {} in it")
    return args


def provide(space: Workspace, names: list[str], shared: Path | None) -> None:
    missing = sorted({catalog.find(name).name for name in names if not space.has(name)})
    if missing and shared:
        export = [BENCH / "export_models.py", space.root / "models", "--shared", shared]
        prepare = [BENCH / "prepare_data.py", shared, space.root / "data", "--full", "--models"]
        subprocess.run([sys.executable, *map(str, export)], check=True)
        subprocess.run([sys.executable, *map(str, prepare), *missing], check=True)
    for name in names:
        space.require(name)


def model_files(
    args: argparse.Namespace, name: str, contestants: list[Contestant]
) -> dict[Contestant, Path]:
    space, model = args.workspace, catalog.find(name)
    samples = args.calibration_samples or model.calibration_samples
    job = Job(model, space.model(name), space.data(name, "calib"), samples, args.octet)
    given = {"octet-int8": Path(args.octet_int8.replace("{}", name))} if args.octet_int8 else {}
    return {
        contestant: given.get(contestant.name) or model_file(contestant, job, space.root / "peers")
        for contestant in contestants
        if contestant.enters(model)
    }


def score(args: argparse.Namespace, name: str, runtime: Runtime, path: Path) -> Accuracy:
    """Kept on disk until the file, the data or the runtime changes."""
    space: Workspace = args.workspace
    data = space.data(name, "eval_full" if args.full else "eval")
    engine = args.octet.path if runtime is Runtime.OCTET else backend(runtime).version()
    file = space.root / f"scores/{name}.{fingerprint(path, data, engine, cpu_name())}.json"
    if not file.exists():
        evaluate = Evaluator(space, args.octet, name, full=args.full, threads=max(args.threads))
        with atomic_write(file) as temporary:
            temporary.write_text(json.dumps(asdict(evaluate(runtime, path))))
    return Accuracy(**json.loads(file.read_text()))


def run_all(session: Session, calls: list[Tensors]) -> None:
    for call in calls:
        session.run(call)


def race(
    args: argparse.Namespace, name: str, files: dict[Contestant, Path], batch: int, threads: int
) -> Race:
    space: Workspace = args.workspace
    samples = arrays.load_calls(space.data(name, "eval"), batch)
    calls, notes = [samples[i % len(samples)] for i in range(batch)], []
    if batch > 1 and has_dynamic_batch(space.model(name)):
        calls = [arrays.concatenate(calls)]
    elif batch > 1:
        notes.append(f"The model's batch size is fixed, so a batch is {batch} calls.")
    if space.has_random_weights(name):
        notes.append("The weights are random: only speed and memory mean anything.")

    shapes = shapes_of(calls[0])
    runs = {
        contestant.name: partial(
            run_all, backend(contestant.runtime).load(path, threads, shapes), calls
        )
        for contestant, path in files.items()
    }
    timings = timing.alternate(runs, args.seconds)
    runs.clear()
    notes.append(peak.describe(args.octet.path.parent, threads))

    entries = []
    for contestant, path in files.items():
        entry = Entry(contestant, timings[contestant.name])
        if not args.speed_only:
            usage = footprint.measure(contestant.runtime, path, calls[0], threads)
            accuracy = score(args, name, contestant.runtime, path)
            entry = replace(entry, footprint=usage, accuracy=accuracy)
        entries.append(entry)
    per_call = macs.count(space.model(name), shapes)
    return Race(name, batch, threads, per_call and per_call * len(calls), entries, notes)


def races(args: argparse.Namespace, contestants: list[Contestant]) -> Iterator[Race]:
    for name in args.models:
        files = model_files(args, name, contestants)
        if files and not args.prepare_only:
            for batch, threads in product(args.batch, args.threads):
                yield race(args, name, files, batch, threads)


def cpu_name() -> str:
    info = Path("/proc/cpuinfo").read_text()
    wanted = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "amx_int8")
    features = ", ".join(flag for flag in wanted if flag in info.split())
    return f"{re.findall(r'model name\s*: (.*)', info)[0].strip()} ({features})"


def main() -> None:
    args = parse_arguments()
    chosen = set(args.contestants)
    contestants = [c for c in CONTESTANTS.values() if {c.name, c.runtime} & chosen]
    runtimes = dict.fromkeys(contestant.runtime for contestant in contestants)
    if Runtime.OCTET in runtimes:
        args.octet.require()
        library = args.library or args.octet.path.with_name("liboctet.so")
        os.environ["OCTET_LIBRARY"] = str(library.absolute())
    setting = "; ".join([cpu_name(), *(backend(runtime).version() for runtime in runtimes)])
    provide(args.workspace, args.models, args.shared)

    finished: list[Race] = []
    for result in races(args, contestants):
        finished.append(result)
        print(markdown.details(result), end="\n\n", flush=True)
        if args.out:
            for suffix, render in ((".md", markdown.report), (".svg", chart.svg)):
                with atomic_write(Path(f"{args.out}{suffix}")) as temporary:
                    temporary.write_text(render(setting, finished))
    if finished:
        print(setting, markdown.summary(finished), sep="\n\n")


if __name__ == "__main__":
    try:
        main()
    except OctetError as error:
        raise SystemExit(error) from None
