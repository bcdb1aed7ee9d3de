"""Calls the `octet` program."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import arrays
from arrays import Tensors


class OctetError(RuntimeError):
    pass


@dataclass(frozen=True)
class OctetCli:
    path: Path

    def require(self) -> None:
        if not self.path.is_file():
            raise SystemExit(f"{self.path} is missing: run `tools/bazel build //:octet`.")

    def __call__(self, *arguments: str | int | Path) -> str:
        self.require()
        command = [str(part) for part in (self.path, *arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise OctetError(f"octet {command[1]} exited {done.returncode}: {done.stderr.strip()}")
        return done.stdout

    def run(
        self, model: Path, calls: list[Tensors], threads: int, backend: str = ""
    ) -> list[Tensors]:
        """The outputs of each call."""
        with tempfile.TemporaryDirectory() as scratch:
            data, out = Path(scratch, "data"), Path(scratch, "out")
            arrays.save_calls(data, calls)
            flags = ("--backend", backend) if backend else ()
            self("run", model, "--data", data, "-o", out, "--threads", threads, *flags)
            return [arrays.load(out / file.name) for file in sorted(data.iterdir())]

    def run_samples(self, model: Path, samples: Tensors, threads: int) -> Tensors:
        """The outputs for arrays whose first axis counts samples; Octet chooses the batches."""
        with tempfile.TemporaryDirectory() as scratch:
            data, out = Path(scratch, "data.npz"), Path(scratch, "out.npz")
            arrays.save(data, samples)
            self("run", model, "--data", data, "-o", out, "--threads", threads)
            return arrays.load(out)
