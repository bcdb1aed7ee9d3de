"""What the hooks of `octet.train` are given."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import TypeAlias

from octet import _native
from octet._arrays import Array, ArrayLike, Path, as_array, as_input, path_text


class TrainEvent(str, Enum):
    """When a hook is called. Each is equal to its text."""

    # In the order of TrainEvent in <octet/train.h>.
    BEFORE_TRAINING = "before_training"
    BEFORE_EPOCH = "before_epoch"
    BEFORE_STEP = "before_step"
    AFTER_BACKWARD = "after_backward"
    """The gradients are there, and the optimizer has yet to use them."""
    AFTER_STEP = "after_step"
    BEFORE_VALIDATION = "before_validation"
    AFTER_VALIDATION = "after_validation"
    AFTER_EPOCH = "after_epoch"
    AFTER_TRAINING = "after_training"

    def __str__(self) -> str:
        return self.value


class Trainer:
    """The run in progress. Its methods work until the hook that it was given to returns."""

    step: int
    """The finished steps."""
    total_steps: int
    epoch: int
    """The finished epochs."""
    loss: float | None
    """Of the latest finished step."""
    metrics: dict[str, float]
    """Of the latest finished epoch, if it was validated."""

    def __init__(self, handle: _native.Handle) -> None:
        self._handle = handle
        self.step, self.total_steps, self.epoch, self.loss, metrics = _native.trainer_status(handle)
        self.metrics = dict(metrics)

    @property
    def weight_names(self) -> list[str]:
        """Of weights, biases, batch statistics and quantization scales, which are all float32."""
        return list(_native.weight_names(self._handle))

    def weight(self, name: str) -> Array:
        """A copy."""
        return _native.weight(self._handle, name)

    def set_weight(self, name: str, value: ArrayLike) -> None:
        """Takes float32 of the weight's shape."""
        _native.set_weight(self._handle, name, as_input(name, value, "float32"))

    def gradient(self, name: str) -> Array:
        """A copy of the latest step's."""
        return _native.gradient(self._handle, name)

    def set_gradient(self, name: str, value: ArrayLike) -> None:
        """At `AFTER_BACKWARD`, this changes what the optimizer uses."""
        _native.set_gradient(self._handle, name, as_input(name, value, "float32"))

    def set_mask(self, name: str, mask: ArrayLike) -> None:
        """Where the mask is zero, so is the weight: now and after every step."""
        _native.set_mask(self._handle, name, as_array(name, mask))

    def save(self, path: Path) -> None:
        """Writes the model as it is now."""
        _native.save_trained(self._handle, path_text(path))


Hook: TypeAlias = Callable[[TrainEvent, Trainer], object]
