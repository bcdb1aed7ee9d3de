"""Whisper-tiny in int8: from the spectrograms of a recording to its tokens."""

import re
import wave
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import octet
from arrays import Array
from comparison import markdown, timing
from generation import sequences
from generation.files import Store
from runtimes import ort

NAME = "whisper-tiny"
PARTS = ("encoder_model", "decoder_model_merged")
START = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
RATE = 16000
OURS, OURS_ON_THEIRS, PEER = "Octet", "Octet on ONNX Runtime's files", "ONNX Runtime int8"

type Transcriber = Callable[[list[Array]], str]


def _spectrograms(store: Store, recording: Path) -> list[Array]:
    from transformers import WhisperFeatureExtractor  # Slow, and only needed here.

    with wave.open(str(recording)) as file:
        if (file.getframerate(), file.getnchannels(), file.getsampwidth()) != (RATE, 1, 2):
            raise SystemExit(f"{recording} must have one channel of 16 bits at {RATE} Hz")
        signal = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
    extract = WhisperFeatureExtractor.from_pretrained(store.exported(NAME))
    pieces = np.split(signal, range(30 * RATE, len(signal), 30 * RATE))
    return [extract(p, sampling_rate=RATE, return_tensors="np").input_features for p in pieces]


def _quantize_with_ort(source: Path, to: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    # Its integer convolutions are slower than its float ones.
    quantize_dynamic(source, to, ["MatMul"], extra_options={"EnableSubgraph": True})


def _quantize_with_octet(store: Store, source: Path, to: Path) -> None:
    store.octet("calibrate", source, "--approach", "dynamic", "-o", to)


def _transcriber(store: Store, files: list[Path], threads: int, *, ours: bool) -> Transcriber:
    tokenizer = store.tokenizer(NAME)
    start = tokenizer.encode(START, add_special_tokens=False).ids
    end = tokenizer.token_to_id("<|endoftext|>")
    encoder = octet.Model(files[0], threads=threads) if ours else ort.load(files[0], threads)
    step = (
        sequences.with_state(octet.Model(files[1], threads=threads))
        if ours
        else sequences.by_hand(files[1], ort.load(files[1], threads))
    )

    def transcribe(spectrograms: list[Array]) -> str:
        tokens = []
        for spectrogram in spectrograms:
            (hidden,) = encoder.run({"input_features": spectrogram}).values()
            tokens += sequences.decode(step, {"encoder_hidden_states": hidden}, start, end)
        return str(tokenizer.decode(tokens))

    return transcribe


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def _word_errors(actual: list[str], expected: list[str]) -> int:
    distances = list(range(len(expected) + 1))
    for i, word in enumerate(actual, 1):
        above, distances = distances, [i]
        for j, wanted in enumerate(expected):
            distances.append(min(above[j] + (word != wanted), above[j + 1] + 1, distances[j] + 1))
    return distances[-1]


def report(store: Store, recording: Path, thread_counts: list[int], seconds: float) -> None:
    spectrograms = _spectrograms(store, recording)
    floats = [store.exported(NAME) / f"{part}.onnx" for part in PARTS]
    theirs = [store.made(f"{f.stem}.ort.onnx", partial(_quantize_with_ort, f)) for f in floats]
    own = [
        store.made(f"{f.stem}.int8.onnx", partial(_quantize_with_octet, store, f)) for f in floats
    ]
    expected = _words(_transcriber(store, floats, 2, ours=False)(spectrograms))
    for threads in thread_counts:
        calls = {
            name: partial(_transcriber(store, files, threads, ours=name != PEER), spectrograms)
            for name, files in ((OURS, own), (OURS_ON_THEIRS, theirs), (PEER, theirs))
        }
        timings = timing.alternate(calls, seconds)
        rows = [
            [
                name,
                f"{timings[name].median:.2f}",
                f"{timing.speed_up(timings, name, PEER).middle:.2f}",
                str(_word_errors(_words(call()), expected)),
            ]
            for name, call in calls.items()
        ]
        errors = f"Errors in the float model's {len(expected)} words"
        print(
            "", markdown.grid([f"{threads} thread(s)", "Seconds", "Speed", errors], rows), sep="\n"
        )
