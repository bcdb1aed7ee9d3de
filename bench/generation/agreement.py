"""Whether Octet generates with a state what it does without one, and what ONNX Runtime does."""

import numpy as np

import octet
from generation import decoders, sequences
from generation.files import Store
from runtimes import ort

NEW_TOKENS = 60
STORY = (
    "The lighthouse keeper climbed the stairs every night, although no ship had passed for years"
)


def _gpt2(store: Store) -> list[list[int]]:
    path = store.exported("gpt2") / "model.onnx"
    texts = []
    for decoder in (
        decoders.OctetWithState(path, 2, 2 * NEW_TOKENS),
        decoders.ByHand(path, octet.Model(path)),
        decoders.ByHand(path, ort.load(path, 2)),
    ):
        decoder.read(0, store.tokenizer("gpt2").encode(STORY).ids)
        tokens = []
        for _ in range(NEW_TOKENS):
            tokens.append(decoder.likeliest())
            decoder.generate(1)
        texts.append(tokens)
    return texts


def _t5(store: Store) -> list[list[int]]:
    folder = store.exported("t5-small")
    ids = np.array(
        [store.tokenizer("t5-small").encode(f"translate English to German: {STORY}").ids]
    )
    mask = np.ones_like(ids)
    encoder = octet.Model(folder / "encoder_model.onnx")
    (hidden,) = encoder.run({"input_ids": ids, "attention_mask": mask}).values()
    path = folder / "decoder_model_merged.onnx"
    model = octet.Model(path)
    encoded = {"encoder_hidden_states": hidden, "encoder_attention_mask": mask}
    return [
        sequences.decode(step, encoded, start=[0], end=1)
        for step in (
            sequences.with_state(model),
            sequences.by_hand(path, model),
            sequences.by_hand(path, ort.load(path, 2)),
        )
    ]


def report(store: Store) -> None:
    for name, generate in (("gpt2", _gpt2), ("t5-small", _t5)):
        held, *others = generate(store)
        print(f"{name}, {len(held)} tokens: {store.tokenizer(name).decode(held)!r}")
        if any(tokens != held for tokens in others):
            raise SystemExit(f"With a state, by hand and in ONNX Runtime: {held}, {others}")
    print("The same with a state, with the cache by hand, and in ONNX Runtime.")
