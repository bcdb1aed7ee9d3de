"""Finds the speech in a recording, block by block, with Silero VAD and a state.

python voice_activity.py silero_vad.onnx recording.wav

The model is in the package silero-vad, and at https://github.com/snakers4/silero-vad.
"""

import argparse
import itertools
import wave
from collections.abc import Iterator

import numpy as np

import octet

RATE = 16000
BLOCK = 512  # Samples.
CONTEXT = 64  # The model also sees the end of the block before.


def probabilities(model: octet.Model, recording: wave.Wave_read) -> Iterator[float]:
    """That each block holds speech. The state carries the model's memory from call to call."""
    state = model.new_state(pairs={"state": "stateN"})
    window = np.zeros((1, CONTEXT + BLOCK), np.float32)
    while len(block := np.frombuffer(recording.readframes(BLOCK), "<i2")) == BLOCK:
        window[0, :CONTEXT] = window[0, -CONTEXT:]
        window[0, CONTEXT:] = block / 32768
        yield model.run({"input": window, "sr": RATE}, state=state)["output"].item()


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the times at which someone speaks.")
    parser.add_argument("model")
    parser.add_argument("recording", help="a WAV file: 16 kHz, 16 bits, one channel")
    args = parser.parse_args()
    model = octet.Model(args.model, threads=1)
    with wave.open(args.recording) as recording:
        if recording.getparams()[:3] != (1, 2, RATE):
            parser.error(f"{args.recording} must have 16 kHz, 16 bits and one channel")
        start = 0.0
        for speech, blocks in itertools.groupby(probabilities(model, recording), lambda p: p > 0.5):
            end = start + len(list(blocks)) * BLOCK / RATE
            if speech:
                print(f"{start:7.2f} to {end:7.2f} s")
            start = end


if __name__ == "__main__":
    main()
