"""The models, each made by its own project's tools on first use."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import arrays
from generation import gguf_file
from octet_cli import OctetCli

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXPORTS = {
    "smollm2": (SMOLLM, "text-generation-with-past"),
    "gpt2": ("openai-community/gpt2", "text-generation-with-past"),
    "t5-small": ("google-t5/t5-small", "text2text-generation-with-past"),
    "whisper-tiny": ("openai/whisper-tiny", "automatic-speech-recognition-with-past"),
}
WINDOW = 512
CALIBRATION_WINDOWS = 32


def _run_module(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True, stdout=sys.stderr)


@dataclass(frozen=True)
class Store:
    root: Path
    octet: OctetCli

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file or folder that appears only once `make` has written all of it."""
        path = self.root / name
        if not path.exists():
            self.root.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.root) as scratch:
                make(Path(scratch, name))
                shutil.move(Path(scratch, name), path)
        return path

    def exported(self, name: str) -> Path:
        """The folder of Optimum's float export."""
        source, task = EXPORTS[name]
        arguments = ("optimum.exporters.onnx", "--model", source, "--task", task)
        return self.made(name, lambda to: _run_module(*arguments, to))

    def tokenizer(self, name: str) -> Tokenizer:
        return Tokenizer.from_file(str(self.exported(name) / "tokenizer.json"))

    def tokens(self, text: Path) -> list[int]:
        return list(self.tokenizer("smollm2").encode(text.read_text()).ids)

    def octet_int4(self, text: Path) -> Path:
        def make(to: Path) -> None:
            tokens = self.tokens(text)
            windows = min(len(tokens) // WINDOW, CALIBRATION_WINDOWS)
            data = to.with_name("tokens.npz")
            arrays.save(data, {"input_ids": np.reshape(tokens[: windows * WINDOW], (-1, WINDOW))})
            model = self.exported("smollm2") / "model.onnx"
            flags = ("--approach", "weight-only", "--weight-bits", 4, "--data", data)
            self.octet("calibrate", model, *flags, "-o", to)

        return self.made("smollm2.int4.onnx", make)

    def genai_int4(self) -> Path:
        def make(to: Path) -> None:
            builder = ("onnxruntime_genai.models.builder", "-m", SMOLLM, "-p", "int4", "-e", "cpu")
            options = ("-c", to.with_name("cache"), "--extra_options", "hf_token=false")
            _run_module(*builder, "-o", to, *options)

        return self.made("smollm2-genai", make)

    def llama_q4_0(self) -> Path:
        return self.made("smollm2.q4_0.gguf", lambda to: gguf_file.write_q4_0(SMOLLM, to))
