"""Load time and memory, measured in a fresh process."""

import multiprocessing
import re
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from arrays import Tensors
from runtimes import Runtime, Shapes, backend

type Calls = Callable[[], Iterable[Tensors]]


@dataclass(frozen=True)
class Footprint:
    load_ms: float  # From the file to the first result, with the library already imported.
    peak_mb: float  # Resident, library included, above what Python and the input need.
    kept_mb: float  # Resident once the model is freed, above what the library alone needed.


@dataclass(frozen=True)
class Subject:
    runtime: Runtime
    mode: str
    model: Path
    threads: int
    shapes: Shapes | None


def measure(subject: Subject, calls: Calls) -> Footprint:
    """`calls` must be fit for pickling."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_here, subject, calls).result()


def _status_mb(field: str) -> float:
    kibibytes = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6


def _measure_here(subject: Subject, make_calls: Calls) -> Footprint:
    calls = iter(make_calls())
    first = next(calls)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    baseline = _status_mb("VmRSS")
    library = backend(subject.runtime)
    imported = _status_mb("VmRSS")
    start = time.perf_counter()
    session = library.load(subject.model, subject.threads, subject.shapes, subject.mode)
    session.run(first)
    seconds = time.perf_counter() - start
    for call in calls:
        session.run(call)
    del session
    return Footprint(1e3 * seconds, _status_mb("VmHWM") - baseline, _status_mb("VmRSS") - imported)
