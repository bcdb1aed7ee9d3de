"""The first and last bytes of files of many types, as Magika reads them."""

import itertools
import random
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from samples import Request, Sample, Samples

END_BYTES = 1024
PADDING = 256


def file_bytes(request: Request) -> Samples:
    """Takes the files of the Python installation, each extension in turn."""
    by_extension: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(Path(sys.prefix).rglob("*.*")):
        if not path.is_symlink() and path.is_file() and 64 < path.stat().st_size < 1 << 20:
            by_extension[path.suffix].append(path)
    groups = [paths[request.calibration :: 2] for paths in by_extension.values() if len(paths) > 3]
    random.Random(0).shuffle(groups)
    for path in filter(None, itertools.chain(*itertools.zip_longest(*groups))):
        content = path.read_bytes()
        head, tail = content.lstrip()[:END_BYTES], content.rstrip()[-END_BYTES:]
        padding = [PADDING] * (2 * END_BYTES - len(head) - len(tail))
        yield Sample([np.array([[*head, *padding, *tail]], np.int32)])
