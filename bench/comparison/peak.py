"""The most that one core's multiply-add instructions can do."""

import json
import subprocess
from pathlib import Path

PROGRAM = "bench/kernels/int8/peak"
LOOPS = {"float32": "fp32", "pairs": "int8 as the peers sum it", "quads": "int8 in groups of 4"}


def describe(build_folder: Path, threads: int) -> str:
    program = build_folder / PROGRAM
    if not program.is_file():
        return f"The instruction peak is not measured: build //{PROGRAM.replace('/peak', ':peak')}."
    command = [str(program), "--benchmark_format=json", "--benchmark_min_time=0.03s"]
    runs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["benchmarks"]
    rates = {run["name"].split("/")[1]: run.get("GMAC", 0) for run in runs}
    peaks = ", ".join(f"{label} {threads * rates[name]:.0f}" for name, label in LOOPS.items())
    return f"AVX2 instruction peak just after, in GMAC/s (one core's times the threads): {peaks}."
