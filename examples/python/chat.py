"""Chats with a language model. A state holds the conversation, so each turn reads only what is new.

optimum-cli export onnx --model HuggingFaceTB/SmolLM2-135M-Instruct smollm2
octet calibrate smollm2/model.onnx --approach weight-only --weight-bits 4
python chat.py smollm2/model.int4.onnx
"""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

import octet

CAPACITY = 2048
LONGEST_ANSWER = 256
PIECE = 256  # The model gives logits for every token that it reads, so long texts go in pieces.


def read(model: octet.Model, state: octet.State, tokens: list[int]) -> int:
    """Adds the tokens to the state, and returns the likeliest next one."""
    for first in range(0, len(tokens), PIECE):
        piece = tokens[first : first + PIECE]
        length = state.length + len(piece)
        known = {
            "input_ids": np.array([piece]),
            "attention_mask": np.ones((1, length), np.int64),
            "position_ids": np.arange(state.length, length)[None],
        }
        logits = model.run({i.name: known[i.name] for i in state.inputs}, state=state)["logits"]
    return int(logits[0, -1].argmax())


def answer(model: octet.Model, state: octet.State, unread: list[int], end: int) -> Iterator[int]:
    """The state has read every token that this has given."""
    token = read(model, state, unread)
    for _ in range(LONGEST_ANSWER):
        if token == end:
            return
        following = read(model, state, [token])
        yield token
        token = following


def main() -> None:
    parser = argparse.ArgumentParser(description="Answers each line of its input.")
    parser.add_argument("model", type=Path, help="an ONNX decoder, beside its tokenizer's files")
    args = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(args.model.parent)
    model = octet.Model(args.model)
    state = model.new_state(CAPACITY)
    messages: list[dict[str, str]] = []
    held: list[int] = []
    for line in sys.stdin:
        messages.append({"role": "user", "content": line.strip()})
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True
        )["input_ids"]
        if len(prompt) + LONGEST_ANSWER > CAPACITY:
            sys.exit("The conversation has filled the state; start a new one.")
        # The template may spell an earlier answer with other tokens than the model did.
        state.truncate(len(os.path.commonprefix([held, prompt[:-1]])))
        tokens, text = [], ""
        for token in answer(model, state, prompt[state.length :], tokenizer.eos_token_id):
            tokens.append(token)
            shown, text = text, tokenizer.decode(tokens).rstrip("\N{REPLACEMENT CHARACTER}")
            print(text[len(shown) :], end="", flush=True)
        print()
        messages.append({"role": "assistant", "content": text})
        held = prompt + tokens


if __name__ == "__main__":
    main()
