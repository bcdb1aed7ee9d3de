"""Greedy decoding with an encoder and Optimum's merged decoder."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import octet
from arrays import Array, Tensors
from generation.decoders import carry, empty_caches
from runtimes import ort

MOST_TOKENS = 200

# Takes the inputs but for the caches, and whether they are a sequence's first. Returns the logits.
type Step = Callable[[Tensors, bool], Array]


def with_state(model: octet.Model) -> Step:
    state = model.new_state(2 * MOST_TOKENS)

    def step(inputs: Tensors, first: bool) -> Array:
        if first:
            state.reset()
        return model.run(inputs, state=state)["logits"]

    return step


def by_hand(path: Path, session: octet.Model | ort.Session) -> Step:
    caches = empty = empty_caches(path)

    def step(inputs: Tensors, first: bool) -> Array:
        nonlocal caches
        past = empty if first else caches
        outputs = session.run(inputs | past | {"use_cache_branch": np.array([not first])})
        caches = carry(outputs, past)
        return outputs["logits"]

    return step


def decode(step: Step, encoded: Tensors, start: Sequence[int], end: int) -> list[int]:
    tokens: list[int] = []
    while len(tokens) < MOST_TOKENS and end not in tokens[-1:]:
        logits = step(encoded | {"input_ids": np.array([tokens[-1:] or start])}, not tokens)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens
