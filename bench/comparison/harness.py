"""What the comparisons share: their common flags, the contestants' files, and the output."""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import catalog
import octet_wheel
import workspace
from arrays import Tensors
from cache import atomic_write
from comparison import chart, markdown
from comparison.contestants import CONTESTANTS, Contestant, PeerError, first_line, model_file
from comparison.job import Job
from comparison.results import CpuResults, Row, Table
from octet_cli import OctetError
from runtimes import Runtime, Session, Shapes, backend
from workspace import BENCH, Workspace

FEATURES = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8")


def parse_arguments(parser: argparse.ArgumentParser, contestants: list[str]) -> argparse.Namespace:
    """Adds the common flags to a parser that has --models and --threads."""
    add = parser.add_argument
    add("--contestants", nargs="+", choices=[*CONTESTANTS, *map(str, Runtime)], default=contestants)
    add("--calibration-samples", type=int, metavar="N", help="default: 8 to 64, by model")
    add("--octet-int8", metavar="FILE", help="instead of calibrating; {} is the model's name")
    add("--prepare-only", action="store_true", help="make the contestants' files and stop")
    add("--shared", type=Path, metavar="SHARED_DIR", help="make missing models and data from it")
    add("--wheel", type=Path, help="default: that of the octet program's build")
    add("--out", type=Path, metavar="STEM", help="write STEM.md and STEM.svg")
    add("--record", metavar="CPU", help='keep in docs/results, as for "AMD Zen 3 (AVX2)"')
    workspace.add_arguments(parser)
    args = parser.parse_args()
    if min(args.threads) < 1:
        parser.error("--threads must be at least 1")
    if args.octet_int8 and len(args.models) > 1 and "{}" not in args.octet_int8:
        parser.error("with several --models, --octet-int8 needs {} in it")
    return args


def cpu_name() -> str:
    info = Path("/proc/cpuinfo").read_text()
    features = ", ".join(flag for flag in FEATURES if flag in info.split())
    return f"{re.findall(r'model name\s*: (.*)', info)[0].strip()} ({features})"


def _commit() -> str:
    command = ["git", "-C", str(BENCH), "rev-parse", "--short", "HEAD"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout.strip() or "unknown"


def _provide(space: Workspace, names: list[str], shared: Path | None) -> None:
    missing = sorted(name for name in set(names) if not space.has(name))
    if missing and shared:
        export = [BENCH / "export_models.py", space.root / "models", "--shared", shared, "--models"]
        prepare = [BENCH / "prepare_data.py", shared, space.root / "data", "--full", "--models"]
        plain = sorted({catalog.find(name).name for name in missing})
        subprocess.run([sys.executable, *map(str, export), *missing, *plain], check=True)
        subprocess.run([sys.executable, *map(str, prepare), *plain], check=True)
    for name in names:
        space.require(name)


@dataclass(frozen=True)
class Field:
    """The contestants on one model."""

    files: dict[Contestant, Path]
    notes: list[str]

    def start(
        self, threads: int, first: Tensors, shapes: Shapes | None
    ) -> tuple[dict[str, Session], list[str]]:
        """The sessions that ran `first`, and notes that name the peers that could not."""
        sessions, notes = {}, list(self.notes)
        for contestant, path in self.files.items():
            try:
                session = contestant.load(path, threads, shapes)
                session.run(first)
                sessions[contestant.name] = session
            except Exception as error:
                if not contestant.is_peer:
                    raise
                notes.append(f"{contestant.name} cannot run it: `{first_line(error)}`")
        return sessions, notes


class Harness:
    def __init__(self, args: argparse.Namespace, models: list[str]) -> None:
        self._args, chosen = args, set(args.contestants)
        self._contestants = [c for c in CONTESTANTS.values() if {c.name, c.runtime} & chosen]
        runtimes = dict.fromkeys(contestant.runtime for contestant in self._contestants)
        if Runtime.OCTET in runtimes:
            args.octet.require()
            octet_wheel.use(args.wheel or args.octet.path.parent / octet_wheel.IN_BAZEL_BIN)
        self._setting = "; ".join([cpu_name(), *(backend(name).version() for name in runtimes)])
        self._commit = _commit()
        _provide(args.workspace, models, args.shared)

    def field(self, name: str) -> Field:
        args, model = self._args, catalog.find(name)
        space: Workspace = args.workspace
        samples = args.calibration_samples or model.calibration_samples
        job = Job(model, space.model(name), space.data(name, "calib"), samples, args.octet)
        field = Field({}, [])
        if space.has_random_weights(name):
            field.notes.append("The weights are random: only speed and memory mean anything.")
        for contestant in (c for c in self._contestants if c.enters(model)):
            if args.octet_int8 and contestant.maker.name == "octet-int8":
                field.files[contestant] = Path(args.octet_int8.replace("{}", name))
                continue
            try:
                field.files[contestant] = model_file(contestant, job, space.root / "peers")
            except PeerError as error:
                field.notes.append(f"{contestant.name} cannot be made: `{error}`")
        return field

    def table(self, title: str, baseline: str, rows: dict[str, Row], notes: list[str]) -> Table:
        return Table(title, self._setting, self._commit, baseline, rows, notes)

    def publish(self, tables: Iterable[Table]) -> None:
        """Prints and saves each table as it comes."""
        args, finished = self._args, []
        for table in tables:
            finished.append(table)
            print(markdown.details(table), end="\n\n", flush=True)
            if args.record:
                CpuResults.of(args.record).add(table)
            if args.out:
                for suffix, render in ((".md", markdown.report), (".svg", chart.svg)):
                    with atomic_write(Path(f"{args.out}{suffix}")) as temporary:
                        temporary.write_text(render(finished))
        if finished:
            print(self._setting, markdown.summary(finished), sep="\n\n")


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except OctetError as error:
        raise SystemExit(error) from None
