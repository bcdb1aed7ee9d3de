"""Runs one command of the `octet` program in this process, with keywords for its flags."""

from __future__ import annotations

import difflib
import json
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from octet import _data, _native, _progress
from octet._arrays import path_text
from octet.distributed import join_job
from octet.errors import OctetWarning
from octet.model import Model
from octet.reports import Record, Report

R = TypeVar("R", bound=Report)
# For each keyword that takes data, the one that limits it.
_LIMITS = {"data": "samples", "eval_data": "eval_samples"}


def _texts(keyword: str, value: Any) -> list[str]:
    if _data.is_path(value):
        return [path_text(value)]
    if isinstance(value, bool | Mapping) or callable(value):
        raise TypeError(f"{keyword} takes no {type(value).__name__}")
    if isinstance(value, Iterable):
        return [text for item in value for text in _texts(keyword, item)]
    return [str(value)]


def describe_flags(job: _native.Handle) -> list[tuple[list[str], int, int]]:
    """For each: its keywords, whether it is a switch, and whether it is repeatable."""
    return [
        ([name.lower().replace("-", "_") for name in names], is_switch, repeatable)
        for names, is_switch, repeatable in _native.describe_flags(job)
    ]


def _set_flags(job: _native.Handle, function: str, keywords: Mapping[str, Any]) -> None:
    flags = describe_flags(job)
    known = [name for names, _, _ in flags for name in names]
    for name in keywords.keys() - known:
        hints = [f"; did you mean '{near}'?" for near in difflib.get_close_matches(name, known, 1)]
        raise TypeError(f"{function}() has no keyword '{name}'{''.join(hints)}")
    for index, (names, is_switch, repeatable) in enumerate(flags):
        for name in names:
            if (value := keywords.get(name)) is None:
                continue
            if not is_switch:
                texts = _texts(name, value)
            elif value in (True, False):
                texts = [""] if value else []
            else:
                raise TypeError(f"{name} takes True or False")
            for text in texts if is_switch or repeatable else [",".join(texts)]:
                _native.set_flag(job, index, name, text)


def run(
    function: str,
    command: str,
    report_type: type[R],
    keywords: Mapping[str, Any],
    *,
    score: Callable[[Model], Mapping[str, float]] | None = None,
    higher_is_better: bool = True,
    hook: Callable[[int, _native.Handle], None] | None = None,
) -> R:
    flags = dict(keywords)
    progress = flags.pop("progress", True)
    in_memory = {
        name: flags[name]
        for name in _LIMITS
        if flags.get(name) is not None and not _data.is_path(flags[name])
    }
    job = _native.new_job(command)
    _set_flags(job, function, flags | dict.fromkeys(in_memory))
    is_silent = bool(flags.get("distributed")) and join_job().index > 0
    if is_silent and not callable(progress):
        progress = False

    def score_handle(handle: _native.Handle) -> list[tuple[str, float]]:
        assert score is not None
        return list(score(Model._of(handle)).items())

    with _progress.showing(progress) as show:
        data, eval_data = (
            _data.prepare(name, in_memory[name], flags.get(limit), show)
            if name in in_memory
            else None
            for name, limit in _LIMITS.items()
        )
        scorer = None if score is None else score_handle
        fields, text = _native.run_job(job, data, eval_data, show, scorer, higher_is_better, hook)
    report = report_type(json.loads(fields, object_hook=Record), text)
    for warning in () if is_silent else report.warnings:
        warnings.warn(warning, OctetWarning, stacklevel=3)
    return report
