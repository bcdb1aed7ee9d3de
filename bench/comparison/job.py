"""What a quantizer is given."""

import math
from dataclasses import dataclass
from pathlib import Path

import arrays
import metrics
from accuracy import infer
from arrays import Tensors
from catalog import Model
from octet_cli import OctetCli
from runtimes import Runtime, shapes_of

TRIAL_SAMPLES = 4


@dataclass(frozen=True)
class Job:
    model: Model
    source: Path
    calibration: Path
    samples: int
    octet: OctetCli

    def calls(self) -> list[Tensors]:
        return arrays.load_calls(self.calibration, self.samples)

    def trial_sqnr_db(self, runtime: Runtime, candidate: Path) -> float:
        """A quick measure, on calibration samples, for choosing between a tool's settings."""
        calls = self.calls()[:TRIAL_SAMPLES]
        expected = infer(Runtime.ORT, self.source, calls, threads=1)
        actual = infer(runtime, candidate, calls, threads=1)
        if list(map(shapes_of, expected)) != list(map(shapes_of, actual)):
            return -math.inf  # Such as speech of another length.
        return min(metrics.output_sqnr_db(expected, actual).values())
