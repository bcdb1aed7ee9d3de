"""Makes `import octet` give the package of one build, without installing it."""

import atexit
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

IN_BAZEL_BIN = "python/octet.whl"


def use(wheel: Path) -> None:
    """It holds for this process, and for those that `multiprocessing` starts."""
    if not wheel.is_file():
        raise SystemExit(f"{wheel} is missing: run `tools/bazel build //python:wheel`.")
    folder = tempfile.mkdtemp(prefix="octet-wheel-")
    atexit.register(shutil.rmtree, folder)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    sys.path.insert(0, folder)
