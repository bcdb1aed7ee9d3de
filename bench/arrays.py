"""Named arrays, and the .npz files that hold them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cache import atomic_write

type Array = NDArray[Any]
type Tensors = dict[str, Array]

LABELS = "labels"


def load(path: Path) -> Tensors:
    with np.load(path) as archive:
        return dict(archive)


def save(path: Path, tensors: Tensors) -> None:
    with atomic_write(path) as temporary:
        np.savez(temporary, allow_pickle=False, **tensors)


def concatenate(calls: Sequence[Tensors]) -> Tensors:
    return {name: np.concatenate([call[name] for call in calls]) for name in calls[0]}


def load_calls(path: Path, count: int | None = None) -> list[Tensors]:
    """The inputs of the first calls: one per sample of an .npz, or one per file of a folder."""
    if path.is_dir():
        calls = [load(file) for file in sorted(path.glob("*.npz"))[:count]]
    else:
        tensors = load(path)
        samples = range(len(next(iter(tensors.values()))))[:count]
        calls = [{name: array[i : i + 1] for name, array in tensors.items()} for i in samples]
    for call in calls:
        call.pop(LABELS, None)
    return calls


def save_calls(folder: Path, calls: Sequence[Tensors]) -> None:
    for stale in folder.glob("[0-9]" * 5 + ".npz"):
        stale.unlink()
    for index, call in enumerate(calls):
        save(folder / f"{index:05}.npz", call)
