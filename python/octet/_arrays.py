"""What counts as an array, and as a path."""

import os
from typing import Any, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

from octet.errors import InvalidInputError


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> object: ...


Array: TypeAlias = npt.NDArray[Any]
ArrayLike: TypeAlias = npt.ArrayLike | SupportsDLPack
Path: TypeAlias = str | os.PathLike[str]


def as_array(name: str, value: Any) -> Array:
    """Shares the memory of anything that has DLPack or NumPy's protocols."""
    try:
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
            return np.asarray(value)
        return np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidInputError(f"'{name}' cannot be read as an array: {error}") from error


def as_input(name: str, value: Any, dtype: str | None) -> Array:
    """Python's own numbers, and lists of them, have no type yet and take `dtype`."""
    array = as_array(name, value)
    if dtype in (None, "bfloat16") or type(value) not in (list, tuple, int, float, bool):
        return array
    if array.dtype.kind not in "biuf":
        return array  # The run says what is wrong with it.
    with np.errstate(invalid="ignore"):
        converted = array.astype(dtype)
    if converted.dtype.kind != "f" and not np.array_equal(converted, array):
        raise InvalidInputError(f"input '{name}' takes {dtype}, which cannot hold these values")
    return converted


def path_text(path: Path) -> str:
    text = os.fsdecode(path)
    if "\0" in text:
        raise InvalidInputError(f"{text!r}: a path cannot hold a null character")
    return text
