"""Load time and peak memory, measured in a fresh process."""

import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import arrays
from arrays import Tensors
from runtimes import Runtime, backend, shapes_of

CALLS = 3  # Some runtimes settle their memory plan only on the second.


@dataclass(frozen=True)
class Footprint:
    load_ms: float  # From the file to the first result, with the library already imported.
    peak_mb: float  # Resident, library included, above what Python and the input need.


def measure(runtime: Runtime, model: Path, inputs: Tensors, threads: int) -> Footprint:
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "inputs.npz")
        arrays.save(data, inputs)
        command = [sys.executable, "-m", __name__, runtime, model.absolute(), data, threads]
        output = subprocess.check_output(list(map(str, command)), cwd=Path(__file__).parents[1])
    return Footprint(**json.loads(output.splitlines()[-1]))


def _status_mb(field: str) -> float:
    kibibytes = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6


def _measure_here(runtime: str, model: str, data: str, threads: str) -> Footprint:
    inputs = arrays.load(Path(data))
    baseline = _status_mb("VmRSS")
    library = backend(Runtime(runtime))
    start = time.perf_counter()
    session = library.load(Path(model), int(threads), shapes_of(inputs))
    session.run(inputs)
    seconds = time.perf_counter() - start
    for _ in range(CALLS - 1):
        session.run(inputs)
    return Footprint(1e3 * seconds, _status_mb("VmHWM") - baseline)


if __name__ == "__main__":
    print(json.dumps(asdict(_measure_here(*sys.argv[1:]))))
