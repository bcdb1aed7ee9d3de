"""Octet, through its Python package. `octet_wheel.use` chooses the build."""

from pathlib import Path

import octet
from arrays import Tensors
from runtimes import Shapes


class Session:
    """With fixed shapes, calls after the first write into the first one's arrays."""

    def __init__(self, model: octet.Model, *, fixed_shapes: bool) -> None:
        self._model, self._fixed_shapes = model, fixed_shapes
        self._buffers: Tensors | None = None

    def run(self, inputs: Tensors) -> Tensors:
        outputs = self._model.run(inputs, out=self._buffers)
        if self._fixed_shapes:
            self._buffers = outputs
        return outputs


def version() -> str:
    return f"Octet {octet.__version__}"


def load(path: Path, threads: int, shapes: Shapes | None = None, mode: str = "") -> Session:
    """The mode "onednn" chooses that back end."""
    model = octet.Model(path, threads=threads, backend="onednn" if mode == "onednn" else "auto")
    return Session(model, fixed_shapes=shapes is not None)
