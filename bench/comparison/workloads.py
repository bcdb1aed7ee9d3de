"""Requests as a service gets them, made from a model's evaluation samples."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

import arrays
from arrays import Tensors
from workspace import Workspace

MASK = "attention_mask"
SIDES = range(96, 641, 32)  # Of pictures, for a detector that takes multiples of 32.

type Draw = Callable[[list[Tensors], random.Random], Tensors]


def _cut_to_longest(call: Tensors) -> Tensors:
    length = call[MASK].sum(1).max()
    return {name: np.ascontiguousarray(rows[:, :length]) for name, rows in call.items()}


def full_rows(samples: list[Tensors]) -> list[Tensors]:
    """As many rows, filled with the tokens of one sentence after another instead of padding."""
    padded = arrays.concatenate(samples)
    real = padded[MASK] != 0
    rows = {name: np.resize(values[real], values.shape) for name, values in padded.items()}
    return [{name: values[i : i + 1] for name, values in rows.items()} for i in range(len(samples))]


def _with_extents(sample: Tensors, extents: dict[int, int]) -> Tensors:
    """Repeats or cuts each input along the given axes. A vector holds a length."""
    call = dict(sample)
    for name, array in sample.items():
        if array.ndim > 1:
            for axis, extent in extents.items():
                call[name] = call[name].take(range(extent), axis, mode="wrap")
        elif array.dtype.kind == "i":
            call[name] = np.full_like(array, extents[-1])
    return call


def _sentences(most: int, samples: list[Tensors], rng: random.Random) -> Tensors:
    return _cut_to_longest(arrays.concatenate(rng.sample(samples, rng.randint(1, most))))


def _picture(samples: list[Tensors], rng: random.Random) -> Tensors:
    return _with_extents(rng.choice(samples), {-2: rng.choice(SIDES), -1: rng.choice(SIDES)})


def _as_recorded(samples: list[Tensors], rng: random.Random) -> Tensors:
    return rng.choice(samples)


@dataclass(frozen=True)
class Workload:
    model: str
    description: str
    draw: Draw
    extents: dict[int, range]  # What each free axis of the inputs can be.

    def _samples(self, space: Workspace) -> list[Tensors]:
        return arrays.load_calls(space.data(self.model, "eval_full"))

    def requests(self, space: Workspace) -> Iterator[Tensors]:
        """Without end, and always the same."""
        samples, rng = self._samples(space), random.Random(0)
        while True:
            yield self.draw(samples, rng)

    def smallest_shapes(self, count: int) -> list[tuple[int, ...]]:
        return sorted(itertools.product(*self.extents.values()), key=math.prod)[:count]

    def distinct_requests(self, space: Workspace, count: int) -> Iterator[Tensors]:
        """One of each of the smallest shapes, in random order."""
        sample, shapes = next(self.requests(space)), self.smallest_shapes(count)
        if MASK in sample:
            sample = full_rows([sample])[0]
        random.Random(0).shuffle(shapes)
        for shape in shapes:
            yield _with_extents(sample, dict(zip(self.extents, shape, strict=True)))


_ROWS = {0: range(1, 65), -1: range(2, 513)}
_PICTURES = {0: range(1, 17), -2: range(32, 961, 32), -1: range(32, 961, 32)}

WORKLOADS = {
    "minilm": Workload("minilm", "single sentences", partial(_sentences, 1), _ROWS),
    "minilm_batches": Workload("minilm", "batches of 1 to 8", partial(_sentences, 8), _ROWS),
    "bert_ner": Workload("bert_ner", "single sentences", partial(_sentences, 1), _ROWS),
    "ppocr_det": Workload("ppocr_det", "random sizes", _picture, _PICTURES),
    "piper": Workload("piper", "single sentences", _as_recorded, {-1: range(3, 1000)}),
    "wav2vec2": Workload("wav2vec2", "clips of 1 to 3 s", _as_recorded, {-1: range(800, 16000)}),
}
