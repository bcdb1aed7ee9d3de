"""Parts of a recording. A model with state gets the one that it has in fp32 at that point."""

import random
import wave
from collections.abc import Iterable

import numpy as np

from arrays import Array
from model_files import input_names
from runtimes import ort
from samples import Request, Sample, Samples

RATE = 16000


def _signal(request: Request) -> Array:
    """Calibration takes the first half of the recording, and evaluation the second."""
    with wave.open(str(request.shared / "models/silero-vad/test.wav")) as file:
        signal = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
    return np.array_split(signal, 2)[0 if request.calibration else 1]


def _blocks(request: Request, length: int, hop: int) -> Array:
    return np.lib.stride_tricks.sliding_window_view(_signal(request), length)[::hop]


def _with_state(request: Request, blocks: Iterable[Array], state: Array, *rest: Array) -> Samples:
    path = request.shared / "models" / request.model.source
    session, names = ort.load(path, threads=1), input_names(path)
    for block in blocks:
        inputs = [block, state, *rest]
        yield Sample(inputs)
        _, state = session.run(dict(zip(names, inputs, strict=True))).values()


def spectra(request: Request) -> Samples:
    magnitudes = np.abs(np.fft.rfft(_blocks(request, 512, hop=128))).astype(np.float32)
    return _with_state(request, magnitudes[:, None, None], np.zeros((1, 2, 128, 2), np.float32))


def waveforms(request: Request) -> Samples:
    blocks = _blocks(request, 576, hop=512)[:, None].copy()
    return _with_state(request, blocks, np.zeros((2, 1, 128), np.float32), np.array(RATE))


def clips(request: Request) -> Samples:
    """Of one to three seconds, each with a mean of 0 and a variance of 1."""
    rng, signal = random.Random(0), _signal(request)
    while True:
        length = rng.randrange(RATE, 3 * RATE)
        clip = signal[rng.randrange(len(signal) - length) :][:length]
        yield Sample([((clip - clip.mean()) / clip.std())[None]])
