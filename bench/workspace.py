"""The folder that holds the models, the data and everything made from them."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

import catalog
from octet_cli import OctetCli

BENCH = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Workspace:
    root: Path

    def model(self, name: str) -> Path:
        return self.root / "models" / f"{name}.onnx"

    def data(self, name: str, split: str) -> Path:
        """The .npz file or the folder of calls. `eval` stands in for a missing `eval_full`."""
        folder = self.root / "data" / catalog.find(name).name / split
        if folder.is_dir():
            return folder
        file = folder.with_suffix(".npz")
        return self.data(name, "eval") if split == "eval_full" and not file.exists() else file

    def has(self, name: str) -> bool:
        return self.model(name).exists() and self.data(name, "eval").exists()

    def require(self, name: str) -> None:
        if not self.has(name):
            raise SystemExit(
                f"{name} or its data is missing from {self.root}. Run:\n"
                f"  bench/python bench/export_models.py {self.root}/models --shared SHARED_DIR\n"
                f"  bench/python bench/prepare_data.py SHARED_DIR {self.root}/data"
            )

    def has_random_weights(self, name: str) -> bool:
        return catalog.random_weights_marker(self.root / "models", name).exists()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser.add_argument(
        "--workspace",
        type=lambda text: Workspace(Path(text)),
        default=str(cache / "octet/bench"),
        metavar="DIR",
        help="holds models/, data/ and cached results (default: %(default)s)",
    )
    parser.add_argument(
        "--octet",
        type=lambda text: OctetCli(Path(text).absolute()),
        default=str(BENCH.parent / "bazel-bin/octet"),
        metavar="PATH",
        help="the octet program (default: bazel-bin/octet)",
    )
