"""Makes calibration and evaluation samples from the source data, one module per kind of data."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from arrays import Array
from catalog import Model


@dataclass(frozen=True)
class Request:
    shared: Path
    model: Model
    calibration: bool  # Otherwise evaluation samples, which never overlap those.


@dataclass(frozen=True)
class Sample:
    inputs: list[Array]  # In the order of the model's inputs.
    label: Array | float | None = None


type Samples = Iterator[Sample]
