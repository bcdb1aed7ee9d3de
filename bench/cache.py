"""Files that are expensive to make and are kept between runs."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a temporary name that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def fingerprint(*parts: Path | str | int | None) -> str:
    """A short key that changes with any of the values, or the size or time of any of the files."""
    key = [(p.stat().st_size, p.stat().st_mtime_ns) if isinstance(p, Path) else p for p in parts]
    return hashlib.sha256(repr(key).encode()).hexdigest()[:8]
