"""Runs Piper, fastembed and RapidOCR unchanged, on ONNX Runtime and on `octet.ort`.

It compares their results, and times them from input to result, in turn. It needs an environment
with Octet's wheel, piper-tts, fastembed, rapidocr and onnx.
"""

import argparse
import difflib
import multiprocessing
import random
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont

import octet
from arrays import Array, Tensors
from comparison import timing

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
ENCODER = "Xenova/all-MiniLM-L6-v2"
TOKENIZER = ("config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json")
CALIBRATION_JOBS = 8
TIMED_JOBS = 12  # Each is new to the runtimes, as real work is.
SENTENCES = 8  # In a job. Piper speaks the first.

type Job = list[str]  # Sentences.
type Program = Callable[[Job], Array | str]


def piper(models: list[Path]) -> Program:
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(models[0], hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json"))
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)  # Each runtime draws other noise.
    return lambda job: np.concatenate(
        [x.audio_float_array for x in voice.synthesize(job[0], steady)]
    )


def fastembed(models: list[Path]) -> Program:
    from fastembed import TextEmbedding

    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(models[0], Path(folder, "model.onnx"))
        for name in TOKENIZER:
            shutil.copy(hf_hub_download(ENCODER, name), folder)
        model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=folder)
    return lambda job: np.stack(list(model.embed(job)))


def page_of(job: Job) -> Array:
    page = Image.new("RGB", (960, 736), "white")
    lines = "\n".join(sentence[:60] for sentence in job)
    ImageDraw.Draw(page).text((30, 30), lines, "black", ImageFont.load_default(28), spacing=50)
    return np.asarray(page)


def rapidocr(models: list[Path]) -> Program:
    from rapidocr import RapidOCR

    paths = {"Det.model_path": str(models[0]), "Rec.model_path": str(models[1])}
    engine = RapidOCR(params=paths | {"Global.log_level": "error"})
    return lambda job: "\n".join(engine(page_of(job)).txts)


def rapidocr_models() -> list[Path]:
    import rapidocr

    folder = Path(rapidocr.__file__).with_name("models")
    return [next(folder.glob(f"*_{task}_*.onnx")) for task in ("det", "rec")]


@dataclass(frozen=True)
class Application:
    start: Callable[[list[Path]], Program]
    models: Callable[[], list[Path]]


APPLICATIONS = {
    "piper": Application(piper, lambda: [Path(hf_hub_download("rhasspy/piper-voices", VOICE))]),
    "fastembed": Application(
        fastembed, lambda: [Path(hf_hub_download(ENCODER, "onnx/model.onnx"))]
    ),
    "rapidocr": Application(rapidocr, rapidocr_models),
}

# Each contestant has a process of its own, in which its program lives.
programs: list[Program] = []


def start(name: str, models: list[Path], threads: int, on_octet: bool) -> None:
    if on_octet:
        octet.ort.install()
    import onnxruntime

    plain = onnxruntime.InferenceSession.__init__

    # Not every application has a setting for it.
    def with_threads(self: object, path: str, sess_options: Any, providers: object) -> None:  # noqa: ANN401
        sess_options.intra_op_num_threads = threads
        plain(self, path, sess_options, providers)

    onnxruntime.InferenceSession.__init__ = with_threads
    programs.append(APPLICATIONS[name].start(models))


def work(job: Job) -> tuple[Array | str, float]:
    """The result, and its seconds."""
    begin = time.perf_counter()
    result = programs[0](job)
    seconds = time.perf_counter() - begin
    timing.wait_for_spinning_threads()
    return result, seconds


def quantize_with_octet(name: str, models: list[Path], jobs: list[Job], folder: Path) -> None:
    """On the calls that the application makes."""
    calls: dict[bytes, list[Tensors]] = {}

    class Recording(octet.ort.InferenceSession):
        def __init__(self, path: str, *arguments: Any, **options: Any) -> None:  # noqa: ANN401
            super().__init__(path, *arguments, **options)
            self.calls = calls.setdefault(Path(path).read_bytes(), [])

        def run(self, names: Any, feed: Any, options: Any = None) -> list[Array]:  # noqa: ANN401
            self.calls.append(feed)
            return super().run(names, feed, options)

    octet.ort.InferenceSession = Recording  # type: ignore[assignment, misc]
    start(name, models, threads=0, on_octet=True)
    for job in jobs:
        work(job)
    for index, model in enumerate(models):
        print(octet.quantize(model, calls[model.read_bytes()], folder / f"{name}.{index}.onnx"))


def quantize_with_ort(name: str, models: list[Path], folder: Path) -> None:
    """Dynamically, and only the matrix products: its ConvInteger is slower than float."""
    from onnxruntime.quantization import quantize_dynamic

    for index, model in enumerate(models):
        quantize_dynamic(
            model, folder / f"{name}.{index}.ort.onnx", op_types_to_quantize=["MatMul"]
        )


def likeness(results: list[Any], expected: list[Any]) -> str:
    if isinstance(expected[0], str):
        matcher = difflib.SequenceMatcher(None, "".join(results), "".join(expected), autojunk=False)
        return f"{matcher.ratio():.2%} of the characters"
    pairs = [(a, b) for a, b in zip(results, expected, strict=True) if a.shape == b.shape]
    if not pairs:
        return "other lengths"
    ours, theirs = (np.concatenate(side) for side in zip(*pairs, strict=True))
    with np.errstate(divide="ignore"):
        sqnr = 20 * np.log10(np.linalg.norm(theirs) / np.linalg.norm(ours - theirs))
    return f"SQNR {sqnr:.1f} dB, in the {len(pairs)} of {len(results)} with the same length"


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def race(name: str, calibration: list[Job], jobs: list[Job], folder: Path, threads: int) -> None:
    floats = APPLICATIONS[name].models()
    ours = [folder / f"{name}.{index}.onnx" for index in range(len(floats))]
    theirs = [path.with_suffix(".ort.onnx") for path in ours]
    if not all(path.exists() for path in ours + theirs):
        with new_process() as process:
            process.submit(quantize_with_octet, name, floats, calibration, folder).result()
        quantize_with_ort(name, floats, folder)
    contestants = {
        "ort-fp32": floats,
        "ort-dynamic": theirs,
        "ort-octet-file": ours,
        "octet-fp32": floats,
        "octet-int8": ours,
    }
    results: dict[str, list[Array | str]] = {who: [] for who in contestants}
    times = {who: timing.Timings() for who in contestants}
    with ExitStack() as stack:
        processes = {who: stack.enter_context(new_process()) for who in contestants}
        for who, process in processes.items():
            process.submit(start, name, contestants[who], threads, who.startswith("octet")).result()
            list(process.map(work, calibration[:2]))
        rng = random.Random(0)
        for job in jobs:
            for who in rng.sample(list(processes), len(processes)):
                result, seconds = processes[who].submit(work, job).result()
                results[who].append(result)
                times[who].turns.append([seconds])
    peers = [who for who in times if who.startswith("ort")]
    fastest = max(peers, key=lambda who: timing.speed_up(times, who, over="ort-fp32").middle)
    print(f"{name}: speed against {fastest}, results against ort-fp32")
    for who in contestants:
        ratio = timing.speed_up(times, who, over=fastest)
        speed = f"{ratio.middle:.2f}x ({ratio.low:.2f} to {ratio.high:.2f})"
        print(f"  {who:15}{speed}  {likeness(results[who], results['ort-fp32'])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="English prose")
    parser.add_argument("folder", type=Path, help="keeps the int8 models")
    parser.add_argument("--applications", nargs="+", choices=APPLICATIONS, default=APPLICATIONS)
    parser.add_argument("--threads", type=int, default=1, help="default: 1")
    args = parser.parse_args()
    sentences = re.findall(r"(?<=\. )[A-Z][A-Za-z0-9 ,']{40,160} ?\.", args.text.read_text())
    needed = (CALIBRATION_JOBS + TIMED_JOBS) * SENTENCES
    if len(sentences) < needed:
        parser.error(f"{args.text} has {len(sentences)} plain sentences, and {needed} are needed")
    jobs = [sentences[first : first + SENTENCES] for first in range(0, needed, SENTENCES)]
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.applications:
        race(name, jobs[:CALIBRATION_JOBS], jobs[CALIBRATION_JOBS:], args.folder, args.threads)


if __name__ == "__main__":
    main()
