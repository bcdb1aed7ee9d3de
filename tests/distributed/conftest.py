import shutil
from pathlib import Path

import numpy as np
import pytest

from models import CLASSIFIER, samples


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    """With the example's model, and numbers of samples that 2 and 3 do not divide."""
    place = tmp_path / "rank0"
    place.mkdir()
    shutil.copyfile(CLASSIFIER, place / "model.onnx")
    np.savez(place / "train.npz", **samples("calibration", 41))
    np.savez(place / "test.npz", **samples("test", 67))
    return place
