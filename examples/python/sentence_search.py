"""Quantizes a sentence encoder on your own text, and searches that text with it.

pip install huggingface_hub tokenizers
python sentence_search.py sentences.txt "a question"
"""

import argparse
import textwrap
from pathlib import Path

import numpy as np
import numpy.typing as npt
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import octet

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def encode(tokenizer: Tokenizer, sentence: str) -> dict[str, npt.NDArray[np.int64]]:
    """One call. Octet takes any length, so nothing is padded."""
    ids = np.array([tokenizer.encode(sentence).ids], np.int64)
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def embed(model: octet.Model, tokenizer: Tokenizer, texts: list[str]) -> npt.NDArray[np.float32]:
    outputs = (model.run(encode(tokenizer, text))["last_hidden_state"] for text in texts)
    vectors: npt.NDArray[np.float32] = np.stack([tokens[0].mean(axis=0) for tokens in outputs])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def main() -> None:
    parser = argparse.ArgumentParser(description="Searches a text file, with a sentence a line.")
    parser.add_argument("file", type=Path)
    parser.add_argument("question")
    parser.add_argument("--output", default="minilm.int8.onnx")
    args = parser.parse_args()
    sentences = [line for line in args.file.read_text("utf-8").splitlines() if line.strip()]
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()

    calls = (encode(tokenizer, sentence) for sentence in sentences)
    float_model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    print(octet.quantize(float_model, calls, args.output, samples=64), end="\n\n")

    vectors = embed(octet.Model(args.output), tokenizer, [args.question, *sentences])
    similarities = vectors[1:] @ vectors[0]
    for index in np.argsort(-similarities)[:3]:
        print(f"{similarities[index]:.2f}  {textwrap.shorten(sentences[index], 90)}")


if __name__ == "__main__":
    main()
