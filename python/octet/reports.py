"""What the toolkit's functions return: the fields of the commands' `--json`, and their text."""

import html
from collections.abc import Mapping
from typing import Any


class Record(dict[str, Any]):
    """A dict whose entries are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no '{name}', only: {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Report(Record):
    """Prints as its command does. Shares are 0 to 1, and the SQNR of equal outputs is 999."""

    warnings: list[str]

    def __init__(self, fields: Mapping[str, Any], text: str) -> None:
        super().__init__(fields)
        self._text = text.rstrip("\n")

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(self._text)}</pre>'


class _WrittenModel(Report):
    path: str
    bytes: int
    float_bytes: int
    samples: int
    int8_mac_share: float
    layers: list[Record]
    """Each has `name`, `op`, `precision`, `reason` and `multiply_adds`."""


class QuantizeReport(_WrittenModel):
    """The written model, compared with the float one."""

    verdict: str
    outputs: list[Record]
    """Each has `name`, `sqnr_db` and `cosine`."""
    float_ms: float
    int8_ms: float
    speedup: float
    models: list[Record]
    """As in `Evaluation`."""


class TuneReport(_WrittenModel):
    """The search, and the model that it wrote. Missing the goal is no error."""

    goal_met: bool
    metric: str
    float_score: float | None
    goal: float | None
    score: float | None
    best_trial: int
    trials: list[Record]
    """Each has `description`, `score`, `speedup`, `bytes`, `fallbacks` and `meets_goal`."""


class Evaluation(Report):
    """The scores of each model."""

    samples: int
    models: list[Record]
    """Each has `path`, `metrics` by name, and `outputs`: their errors against the first model."""


class BenchmarkReport(Report):
    """The times of each model."""

    cpu: str
    threads: int
    shapes: dict[str, list[int]]
    models: list[Record]
    """Each has `path`, `median_ms`, `min_ms`, `p99_ms`, `calls`, `speedup`, and any `profile`."""


class ModelInfo(Report):
    """What a model file holds."""

    path: str
    bytes: int
    inputs: list[Record]
    outputs: list[Record]
    operators: dict[str, int]
    weights: int
    precision: dict[str, int]
    sparsity: float
    layers: list[Record]
    metadata: dict[str, str]


class ConvertReport(Report):
    """The written file."""

    path: str
    bytes: int


class TrainReport(Report):
    """The course of training, and the model that it wrote to `output`."""

    output: str
    loss: str
    samples: int
    batch: int
    steps: int
    losses: list[float]
    epochs: list[Record]
    """Each has `loss`, `accuracy` and `metrics`."""
    kept_epoch: int
    metrics: dict[str, float]
    bytes: int
    float_bytes: int
    outputs: list[Record]
    """The error of each output against the given model, as for `quantize`."""
    speedup: float
    removed_mac_share: float
    """Only with `pattern="channels"`."""
