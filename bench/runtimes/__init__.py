"""One interface to the inference runtimes, each of which is imported only when it is used."""

import importlib
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from arrays import Tensors

type Shapes = Mapping[str, tuple[int, ...]]


class Runtime(StrEnum):
    """The values are the names of this package's modules."""

    OCTET = "octet"
    ORT = "ort"
    OPENVINO = "ov"


class Session(Protocol):
    def run(self, inputs: Tensors) -> Tensors:
        """Returns the outputs in the model's order. They are valid until the next call."""


class Backend(Protocol):
    """What each module of this package offers."""

    def version(self) -> str: ...

    def load(
        self, path: Path, threads: int, shapes: Shapes | None = None, mode: str = ""
    ) -> Session:
        """`shapes` promises that every call has those input shapes. Each module names its modes."""


def backend(runtime: Runtime) -> Backend:
    return importlib.import_module(f"{__name__}.{runtime}")


def shapes_of(inputs: Tensors) -> Shapes:
    return {name: array.shape for name, array in inputs.items()}
