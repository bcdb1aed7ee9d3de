"""The commands of the `octet` program as functions.

A keyword is a flag's name with underscores: `keep_float=["conv1"]` is `--keep-float conv1`.
`octet COMMAND --help` explains them. `progress` is True, False, or a function of the stage, how
much of it is done, and its total. An exception in any callback ends the work, and comes out as it
is. Warnings are issued as `OctetWarning`, and listed in the report.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from octet import _job, _native, keywords, reports
from octet._arrays import Path
from octet._data import Data
from octet.model import Model
from octet.training import Hook, Trainer, TrainEvent

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _path(model: Any) -> Any:
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"give the path of an ONNX file, not {type(model).__name__}")
    return model


def _paths(models: Sequence[Any]) -> list[Any]:
    lists = (item if isinstance(item, list | tuple) else [item] for item in models)
    if paths := [_path(model) for items in lists for model in items]:
        return paths
    raise TypeError("give the path of at least one ONNX file")


def _is_onnx_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and os.fspath(value).lower().endswith(".onnx")


def _scoring(metric: Callable[[Model], Any]) -> Callable[[Model], Mapping[str, float]]:
    def score(model: Model) -> Mapping[str, float]:
        result = metric(model)
        return result if isinstance(result, Mapping) else {"custom": float(result)}

    return score


def quantize(
    model: Path,
    data: Data | None = None,
    output: Path | None = None,
    **options: Unpack[keywords.Quantize],
) -> reports.QuantizeReport:
    """Writes an int8 model and compares it with the float one, as `octet calibrate` does.

    Args:
        model: A float ONNX file.
        data: A path as for `--data`, a dict of arrays whose first axis counts samples, or any
            iterable of calls, which is read once. The dynamic approach needs none.
        output: By default the model's path, with .int8.onnx for .onnx.
    """
    given = {"model": _path(model), "data": data, "output": output, **options}
    return _job.run("quantize", "calibrate", reports.QuantizeReport, given)


def evaluate(
    *models: Path | Sequence[Path] | Data,
    data: Data | None = None,
    **options: Unpack[keywords.Evaluate],
) -> reports.Evaluation:
    """Scores models, and compares later ones with the first, as `octet eval` does.

    Args:
        models: ONNX files, or a list of them. The data may follow them, without its keyword.
        data: As for `quantize`. The labels are the array "labels", or a tuple's last item.
    """
    if data is None and len(models) > 1 and not _is_onnx_path(models[-1]):
        models, data = models[:-1], models[-1]
    given = {"model": _paths(models), "data": data, **options}
    return _job.run("evaluate", "eval", reports.Evaluation, given)


def benchmark(
    *models: Path | Sequence[Path],
    shape: Mapping[str, Sequence[int]] | Sequence[int] | str | None = None,
    **options: Unpack[keywords.Benchmark],
) -> reports.BenchmarkReport:
    """Times models in turn, call by call, as `octet bench` does.

    Args:
        models: ONNX files, or a list of them. Later ones are compared with the first.
        shape: Of the random inputs, by name. A lone input needs no name.
    """
    texts: object = shape
    if isinstance(shape, Mapping):
        texts = [f"{name}={'x'.join(map(str, extents))}" for name, extents in shape.items()]
    elif shape is not None and not any(isinstance(extent, str) for extent in shape):
        texts = "x".join(map(str, shape))
    given = {"model": _paths(models), "shape": texts, **options}
    return _job.run("benchmark", "bench", reports.BenchmarkReport, given)


def inspect(model: Path, **options: Unpack[keywords.Inspect]) -> reports.ModelInfo:
    """Describes a model's inputs, operators, precision and sparsity, as `octet inspect` does."""
    return _job.run("inspect", "inspect", reports.ModelInfo, {"model": _path(model), **options})


def convert(
    model: Path,
    output: Path,
    *,
    precision: Literal["fp32", "bf16"],
    **options: Unpack[keywords.Common],
) -> reports.ConvertReport:
    """Writes the simplified model in another float precision, as `octet convert` does."""
    if output is None or precision is None:
        raise TypeError("convert() needs an output and a precision")
    given = {"model": _path(model), "output": output, "precision": precision, **options}
    return _job.run("convert", "convert", reports.ConvertReport, given)


def tune(
    model: Path,
    data: Data | None = None,
    output: Path | None = None,
    *,
    metric: str | Callable[[Model], float] | None = None,
    higher_is_better: bool | None = None,
    **options: Unpack[keywords.Tune],
) -> reports.TuneReport:
    """Writes the fastest int8 model that meets an accuracy goal, as `octet tune` does.

    If none does, it writes the most accurate, and the report's `goal_met` is False.

    Args:
        model: A float ONNX file.
        data: As for `quantize`.
        output: As for `quantize`.
        metric: The name of one of Octet's, or a function that scores a model: first the float
            one, then each candidate.
        higher_is_better: For a function; True by default.
    """
    given = {"model": _path(model), "data": data, "output": output, **options}
    if callable(metric):
        return _job.run(
            "tune",
            "tune",
            reports.TuneReport,
            given,
            score=lambda candidate: {"custom": float(metric(candidate))},
            higher_is_better=higher_is_better is None or higher_is_better,
        )
    if higher_is_better is not None:
        raise TypeError("higher_is_better is for a metric that is a function")
    return _job.run("tune", "tune", reports.TuneReport, given | {"metric": metric})


def train(
    model: Path,
    data: Data | None = None,
    output: Path | None = None,
    *,
    hooks: Hook | Iterable[Hook] = (),
    metric: str | Sequence[str] | Callable[[Model], float | Mapping[str, float]] | None = None,
    **options: Unpack[keywords.Train],
) -> reports.TrainReport:
    """Fine-tunes a model in float, for int8 or with pruning, as `octet train` does.

    Args:
        model: A float32 ONNX file.
        data: As for `quantize`. An iterable is read once, so each epoch sees the same calls.
        output: By default the model's path, with .int8 or .trained in its name.
        hooks: Functions that are called in order, with each `TrainEvent` and the `Trainer`.
        metric: Names of Octet's, or a function that validates a model. If that returns a dict,
            a key that names one of Octet's metrics chooses the model to keep.
    """
    functions, events = [hooks] if callable(hooks) else list(hooks), list(TrainEvent)

    def call_hooks(event: int, handle: _native.Handle) -> None:
        trainer = Trainer(handle)
        for function in functions:
            function(events[event], trainer)

    given = {"model": _path(model), "data": data, "output": output, **options}
    return _job.run(
        "train",
        "train",
        reports.TrainReport,
        given if callable(metric) else given | {"metric": metric},
        score=_scoring(metric) if callable(metric) else None,
        hook=call_hooks if functions else None,
    )
