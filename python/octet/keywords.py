"""The types of the toolkit's keywords, for editors and type checkers.

Each is the flag of that name, which `octet COMMAND --help` explains.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias, TypedDict

from octet._arrays import Path
from octet._data import Data
from octet._progress import ProgressFunction
from octet.model import Backend

_Names: TypeAlias = str | Sequence[str]


class Common(TypedDict, total=False):
    """Of every function."""

    threads: int
    progress: bool | ProgressFunction


class _Running(Common, total=False):
    backend: Backend
    recipe: Path
    samples: int
    batch: int
    labels: Path
    classes: Path
    preprocess: str
    resize: int | tuple[int, int]
    crop: int | tuple[int, int]
    letterbox: bool
    letterbox_center: bool
    pad_value: int
    interpolation: Literal["bilinear", "bicubic", "nearest"]
    mean: float | Sequence[float]
    std: float | Sequence[float]
    bgr: bool


class _Scoring(TypedDict, total=False):
    output_name: str
    end_token: int
    decoder: Literal["auto", "yolox", "yolov5", "yolov8", "corners"]
    box_outputs: Sequence[int]
    box_format: Literal["auto", "xyxy", "yxyx", "xyxy-shares", "yxyx-shares"]
    strides: Sequence[int]
    min_score: float
    nms_iou: float
    max_detections: int


class Quantize(_Running, total=False):
    """Of `octet.quantize`."""

    eval_data: Data
    method: Literal["auto", "minmax", "percentile", "entropy", "kl", "mse"]
    percentile: float
    approach: Literal["static", "dynamic", "auto", "weight-only"]
    effort: Literal["fast", "default", "best"]
    target: Literal["portable", "vnni", "tensorrt"]
    format: Literal["qdq", "qoperator"]
    types: Literal["u8s8", "s8s8", "u8u8"]
    weight_bits: int
    group_size: int
    activation_bits: int
    keep_float: _Names
    report: Path
    save_stats: Path
    stats: Path | Sequence[Path]
    distributed: bool


class Evaluate(_Running, _Scoring, total=False):
    """Of `octet.evaluate`."""

    metric: _Names
    distributed: bool


class Benchmark(_Running, total=False):
    """Of `octet.benchmark`."""

    data: Data
    seconds: float
    profile: bool


class Inspect(Common, total=False):
    """Of `octet.inspect`."""

    layers: bool
    show_recipe: bool


class Tune(Quantize, _Scoring, total=False):
    """Of `octet.tune`."""

    max_drop: float | str
    absolute: bool
    budget: float | str
    max_trials: int
    strategy: Literal["ranked", "basic", "mse", "random", "exhaustive"]
    objective: Literal["speed", "size", "accuracy"]
    seed: int
    state: Path


class Train(Quantize, _Scoring, total=False):
    """Of `octet.train`."""

    epochs: int
    steps: int
    loss: Literal["auto", "cross-entropy", "mse", "distill"]
    reduction: Literal["mean", "sum"]
    seed: int
    no_shuffle: bool
    augment: _Names
    optimizer: Literal["sgd", "adam", "adamw"]
    learning_rate: float
    lr: float
    momentum: float
    nesterov: bool
    weight_decay: float
    schedule: Literal["constant", "step", "cosine"]
    warmup: int
    decay_epochs: int
    decay_factor: float
    freeze: _Names
    freeze_bn_iter: int
    freeze_bn_begin: int
    ema: bool
    ema_decay: float
    export: Literal["default", "ema"]
    qat: Literal["none", "observer", "lsq"]
    preset: Literal["none", "fbgemm", "qnnpack"]
    start_iter: int
    start_begin: int
    observer: Literal["moving-average", "updateable"]
    enable_observer_iter: int
    enable_observer_begin: int
    disable_observer_iter: int
    disable_observer_begin: int
    observer_period: int
    calibrate_steps: int
    lsq_start: Literal["calibrated", "first-batch"]
    learn_zero_points: bool
    sparsity: float
    pattern: str
    prune_method: Literal["compensated", "magnitude"]
    prune: _Names
    initial_sparsity: float
    prune_start: int
    prune_end: int
    prune_frequency: int
    prune_in_steps: bool
    prune_cubic: bool
    eval_labels: Path
    eval_samples: int
    val_begin: int
    val_interval: int
    checkpoint: Path
    checkpoint_steps: int
    resume: Path
