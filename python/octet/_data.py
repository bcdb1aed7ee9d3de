"""Turns what the toolkit's functions take as data into what the native module takes."""

from __future__ import annotations

import itertools
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from octet import _native
from octet._arrays import Array, ArrayLike, Path, as_array
from octet._progress import ProgressFunction
from octet.errors import InvalidInputError

Data: TypeAlias = Path | Mapping[str, ArrayLike] | ArrayLike | Iterable[Any]
"""A path as for `--data`, arrays whose first axis counts samples, or any iterable of calls."""


def is_path(data: object) -> bool:
    return isinstance(data, str | bytes | os.PathLike)


def _is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__array__")


def _arrays_of(call: Any) -> dict[str, Array]:
    if not isinstance(call, Mapping):
        items = call if isinstance(call, tuple | list) else [call]
        if len(items) == 2 and isinstance(items[0], Mapping):
            return _arrays_of({**items[0], "labels": items[1]})
        # Positions are named as by numpy.savez.
        return {f"arr_{i}": as_array(f"arr_{i}", value) for i, value in enumerate(items)}
    arrays = {name: as_array(name, value) for name, value in call.items()}
    # A loader may give texts, such as file names, beside its arrays.
    return {key: x for key, x in arrays.items() if key == "labels" or x.dtype.kind not in "OSTU"}


def prepare(
    keyword: str, data: Any, samples: int | None, progress: ProgressFunction
) -> dict[str, Array] | _native.Handle:
    """Arrays stay where they are. An iterable is read once, into a temporary file."""
    if isinstance(data, Mapping) or _is_array(data):
        if arrays := _arrays_of(data):
            return arrays
        raise InvalidInputError(f"{keyword} holds no arrays of numbers")
    if not isinstance(data, Iterable) and not hasattr(data, "__getitem__"):
        kind = type(data).__name__
        raise TypeError(f"{keyword} must be a path, arrays or an iterable of calls, not {kind}")
    spool, count = _native.new_spool(), 0
    most_calls = None if samples is None else int(samples)
    total = min(filter(None, (operator.length_hint(data), most_calls)), default=0)
    for count, call in enumerate(itertools.islice(data, most_calls), start=1):
        _native.append_call(spool, _arrays_of(call))
        progress(f"reading {keyword}", count, total)
    if count == 0:
        raise InvalidInputError(f"{keyword} gave no calls; a generator can be read only once")
    return spool
