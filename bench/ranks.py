"""Times `octet eval` and a training step on one rank and on several, in turns, one thread each."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import workspace

STEPS = 3


def run(command: list[str]) -> tuple[dict[str, Any], float]:
    """The report, and the seconds from start to end."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    workspace.add_arguments(parser)
    parser.add_argument("--mpirun", default="mpirun", help="the launcher, with its flags")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch", type=int, default=32, help="of a training step")
    parser.add_argument("arguments", nargs="+", help="after --: MODEL --data DATA and its options")
    args = parser.parse_args()
    args.octet.require()
    launcher = [*args.mpirun.split(), "-n", str(args.ranks)]

    with tempfile.TemporaryDirectory() as scratch:
        train = f"--batch {args.batch} --steps {STEPS} --samples {STEPS * args.batch}".split()
        for name, flags in {"eval": [], "train": [*train, "-o", str(Path(scratch, "out"))]}.items():
            command = [str(args.octet.path), name, *args.arguments, *flags, "--threads=1", "--json"]
            ratios = []
            for _ in range(args.rounds):
                results = run(command), run([*launcher, *command, "--distributed"])
                one, several = (
                    report.get("median_step_ms", 1000 * wall) for report, wall in results
                )
                print(f"{name}: {one:.0f} ms on one rank, {several:.0f} ms on {args.ranks}")
                ratios.append(one / several)
            print(f"{name}: {statistics.median(ratios):.2f} times as fast", flush=True)
        print(f"Each rank sums {results[1][0]['bytes_summed_per_step'] / 1e6:.1f} MB a step.")


if __name__ == "__main__":
    main()
