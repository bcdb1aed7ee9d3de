"""Writes down an English recording with Whisper, 30 seconds at a time.

optimum-cli export onnx --model openai/whisper-tiny whisper
python transcribe.py whisper recording.wav
"""

import argparse
import wave
from pathlib import Path

import numpy as np
from transformers import WhisperProcessor

import octet

RATE = 16000
POSITIONS = 448  # All that Whisper's decoder has.
START = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints what is said in a recording.")
    parser.add_argument("folder", type=Path, help="Optimum's export of Whisper")
    parser.add_argument("recording", help="a WAV file: 16 kHz, 16 bits, one channel")
    args = parser.parse_args()
    processor = WhisperProcessor.from_pretrained(args.folder)
    tokenizer = processor.tokenizer
    encoder = octet.Model(args.folder / "encoder_model.onnx")
    decoder = octet.Model(args.folder / "decoder_model_merged.onnx")
    # It holds both kinds of cache, and sets the decoder's use_cache_branch.
    state = decoder.new_state(POSITIONS)
    with wave.open(args.recording) as recording:
        if recording.getparams()[:3] != (1, 2, RATE):
            parser.error(f"{args.recording} must have 16 kHz, 16 bits and one channel")
        while len(signal := np.frombuffer(recording.readframes(30 * RATE), "<i2")) > 0:
            features = processor(signal / 32768, sampling_rate=RATE, return_tensors="np")
            (hidden,) = encoder.run({"input_features": features.input_features}).values()
            state.reset()
            unread, tokens = tokenizer.encode(START, add_special_tokens=False), []
            while unread != [tokenizer.eos_token_id] and state.length < POSITIONS:
                inputs = {"input_ids": np.array([unread]), "encoder_hidden_states": hidden}
                unread = [int(decoder.run(inputs, state=state)["logits"][0, -1].argmax())]
                tokens += unread
            print(tokenizer.decode(tokens, skip_special_tokens=True).strip())


if __name__ == "__main__":
    main()
