"""Lets pip build the wheel from a checkout or a git URL (PEP 517). It runs in the checkout."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


class UnsupportedOperation(Exception):  # noqa: N818, since PEP 517 names it.
    pass


def _bazel(*arguments: str) -> int:
    # pip's isolation would also reach conda, which installs the toolchain.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(["tools/bazel", *arguments], env=environment, check=False).returncode


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip itself would refuse only after the build.
    if sys.version_info < (3, 10):  # noqa: UP036
        raise SystemExit(f"Octet needs Python 3.10 or later, not {platform.python_version()}.")
    built_before = Path("bazel-out").exists()
    with tempfile.TemporaryDirectory() as folder:
        status = _bazel("run", "wheel", "--", folder)
        # pip deletes its clone, which would orphan a server and a build tree in the cache.
        if not built_before and Path("bazel-out").exists():
            _bazel("clean", "--expunge")
        if status != 0:
            raise SystemExit("Octet's wheel was not built; the cause is above.")
        [wheel] = Path(folder).iterdir()
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("Octet has no source package; build the wheel from the repository.")
