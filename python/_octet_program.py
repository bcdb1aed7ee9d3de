"""Starts the `octet` program. It stands outside the package, so as not to wait for its imports."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    os.execv(Path(__file__).with_name("octet") / "octet", ["octet", *sys.argv[1:]])
