"""One conversation with a language model, in each runtime."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import llama_cpp
import numpy as np
import onnx
import onnxruntime_genai as genai

import octet
from arrays import Array, Tensors
from runtimes import ort


class Decoder(Protocol):
    def read(self, kept: int, tokens: Sequence[int]) -> None:
        """Goes back to the first `kept` positions, and reads the tokens."""

    def generate(self, count: int) -> None:
        """Reads the likeliest token, `count` times."""

    def score(self, tokens: Sequence[int]) -> Array:
        """The logits after each token of a new text."""


def declared_inputs(path: Path) -> dict[str, onnx.TypeProto.Tensor]:
    return {
        i.name: i.type.tensor_type for i in onnx.load(path, load_external_data=False).graph.input
    }


def empty_caches(path: Path) -> Tensors:
    """For a model whose heads have a declared count and depth."""
    return {
        name: np.zeros((1, kind.shape.dim[1].dim_value, 0, kind.shape.dim[3].dim_value), np.float32)
        for name, kind in declared_inputs(path).items()
        if name.startswith("past_key_values")
    }


def carry(outputs: Tensors, caches: Tensors) -> Tensors:
    """The next call's caches. A merged decoder gives empty ones for those that stay."""
    presents = {name: outputs[name.replace("past_key_values", "present")] for name in caches}
    return {name: new if new.size else caches[name] for name, new in presents.items()}


class OnnxDecoder:
    def __init__(self, path: Path) -> None:
        self._takes_positions = "position_ids" in declared_inputs(path)
        self._length = 0
        self._logits: Array = np.empty(0)

    def _run(self, kept: int, inputs: Tensors) -> Array:
        raise NotImplementedError

    def read(self, kept: int, tokens: Sequence[int]) -> None:
        self._length = kept + len(tokens)
        inputs = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, self._length), int),
        }
        if self._takes_positions:
            inputs["position_ids"] = np.arange(kept, self._length)[None]
        self._logits = self._run(kept, inputs)[0]

    def likeliest(self) -> int:
        return int(self._logits[-1].argmax())

    def generate(self, count: int) -> None:
        for _ in range(count):
            self.read(self._length, [self.likeliest()])

    def score(self, tokens: Sequence[int]) -> Array:
        self.read(0, tokens)
        return self._logits.copy()


class OctetWithState(OnnxDecoder):
    def __init__(self, path: Path, threads: int, capacity: int) -> None:
        super().__init__(path)
        self._model = octet.Model(path, threads=threads)
        self._state = self._model.new_state(capacity)

    def _run(self, kept: int, inputs: Tensors) -> Array:
        self._state.truncate(kept)
        return self._model.run(inputs, state=self._state)["logits"]


class ByHand(OnnxDecoder):
    """The caller passes the caches in and out."""

    def __init__(
        self, path: Path, session: octet.Model | ort.Session, caches: Tensors | None = None
    ) -> None:
        super().__init__(path)
        self._session = session
        self._caches = caches or empty_caches(path)

    def _run(self, kept: int, inputs: Tensors) -> Array:
        past = {name: np.ascontiguousarray(c[:, :, :kept]) for name, c in self._caches.items()}
        outputs = self._session.run({**inputs, **past})
        self._caches = carry(outputs, past)
        return outputs["logits"]


class Genai:
    def __init__(self, folder: Path, threads: int, capacity: int) -> None:
        config = genai.Config(str(folder))
        options = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": options}}))
        self._model = genai.Model(config)
        self._settings = genai.GeneratorParams(self._model)
        self._settings.set_search_options(max_length=capacity, min_length=capacity, do_sample=False)
        self._generator = genai.Generator(self._model, self._settings)

    def read(self, kept: int, tokens: Sequence[int]) -> None:
        self._generator.rewind_to(kept)
        self._generator.append_tokens(np.array(tokens, np.int32))

    def generate(self, count: int) -> None:
        for _ in range(1 + count):  # The first only chooses a token.
            self._generator.generate_next_token()

    def score(self, tokens: Sequence[int]) -> Array:
        self.read(0, tokens)
        return np.array(self._generator.get_output("logits")[0])


class LlamaCpp:
    def __init__(self, path: Path, threads: int, capacity: int, *, flash: bool) -> None:
        logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
        llama_cpp.llama_backend_init()
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = settings.n_batch = capacity
        settings.n_threads = settings.n_threads_batch = threads
        settings.flash_attn_type = int(flash)
        self._model = llama_cpp.llama_model_load_from_file(
            bytes(path), llama_cpp.llama_model_default_params()
        )
        if not self._model:
            raise SystemExit(f"llama.cpp could not load {path}")
        self._context = llama_cpp.llama_init_from_model(self._model, settings)
        self._words = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self._model))
        self._batch = llama_cpp.llama_batch_init(capacity, 0, 1)
        self._length = 0

    def _decode(self, tokens: Sequence[int], scored: int) -> Array:
        """The logits of the last `scored` tokens."""
        batch = self._batch
        batch.n_tokens = len(tokens)
        for i, token in enumerate(tokens):
            batch.token[i], batch.pos[i] = token, self._length + i
            batch.n_seq_id[i], batch.seq_id[i][0] = 1, 0
            batch.logits[i] = i >= len(tokens) - scored
        if llama_cpp.llama_decode(self._context, batch) != 0:
            raise SystemExit("llama.cpp could not decode")
        self._length += len(tokens)
        logits = llama_cpp.llama_get_logits(self._context)
        return np.ctypeslib.as_array(logits, (scored, self._words))

    def _keep(self, length: int) -> None:
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self._context), 0, length, -1)
        self._length = length

    def read(self, kept: int, tokens: Sequence[int]) -> None:
        self._keep(kept)
        self._logits = self._decode(tokens, 1)

    def generate(self, count: int) -> None:
        for _ in range(count):
            self._logits = self._decode([int(self._logits.argmax())], 1)

    def score(self, tokens: Sequence[int]) -> Array:
        self._keep(0)
        return self._decode(tokens, len(tokens)).copy()
