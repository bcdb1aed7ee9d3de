"""Shows progress: a bar in a terminal or a notebook, and otherwise a line now and then."""

import contextlib
import html
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

ProgressFunction: TypeAlias = Callable[[str, int, int], object]
"""Takes the stage, how much of it is done, and its total, which is 0 if it is unknown."""

_BAR_WIDTH = 30
_ERASE_LINE = "\r\x1b[K"


def _count(done: int, total: int) -> str:
    return f"{done} of {total}" if total else str(done)


class _Lines:
    """The base of the displays, which draws at most once in `interval` seconds."""

    interval = 5.0

    def __init__(self) -> None:
        self._drawn_at, self._drawn = time.monotonic(), False

    def __call__(self, stage: str, done: int, total: int) -> None:
        if (now := time.monotonic()) - self._drawn_at >= self.interval:
            self.draw(stage, done, total)
            self._drawn_at, self._drawn = now, True

    def draw(self, stage: str, done: int, total: int) -> None:
        print(f"{stage}: {_count(done, total)}", file=sys.stderr, flush=True)

    def erase(self) -> None:
        pass


class _TerminalBar(_Lines):
    interval = 0.09

    def draw(self, stage: str, done: int, total: int) -> None:
        bar = "#" * min(_BAR_WIDTH * done // total if total else 0, _BAR_WIDTH)
        line = f"{stage} [{bar:.<{_BAR_WIDTH}}] {_count(done, total)}"
        print(_ERASE_LINE + line, end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
        if self._drawn:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)


class _NotebookBar(_Lines):
    interval = 0.25

    def __init__(self, ipython: Any) -> None:
        super().__init__()
        self._output = ipython.display.DisplayHandle()

    def draw(self, stage: str, done: int, total: int) -> None:
        text = f"{stage}: {_count(done, total)}"
        bar = f'<progress value="{done}" max="{total}">' if total else "<progress>"
        forms = {"text/plain": text, "text/html": f"{bar}</progress> {html.escape(text)}"}
        (self._output.update if self._drawn else self._output.display)(forms, raw=True)

    def erase(self) -> None:
        if self._drawn:
            self._output.update({"text/plain": "", "text/html": ""}, raw=True)


@contextlib.contextmanager
def showing(progress: bool | ProgressFunction | None) -> Iterator[ProgressFunction]:
    """True takes the display that suits the surroundings, and False none."""
    if callable(progress):
        yield progress
        return
    if not progress or sys.stderr is None:
        yield lambda stage, done, total: None
        return
    ipython: Any = sys.modules.get("IPython")
    display: _Lines
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        display = _NotebookBar(ipython)
    else:
        display = _TerminalBar() if sys.stderr.isatty() else _Lines()
    try:
        yield display
    finally:
        display.erase()
