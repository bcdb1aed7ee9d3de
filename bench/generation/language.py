"""The speed and the fidelity of SmolLM2 at 4 bits."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

import octet
from comparison import markdown, timing
from generation import decoders
from generation.decoders import Decoder
from generation.files import WINDOW, Store
from runtimes import ort

PROMPT = 128
NEW_TOKENS = 32
SCORED_WINDOWS = 6
OURS, BY_HAND, OURS_ON_THEIRS = "Octet", "Octet, cache by hand", "Octet on genai's file"
GENAI, LLAMA, LLAMA_FLASH = "onnxruntime-genai", "llama.cpp Q4_0", "llama.cpp Q4_0, flash attention"
ORT_BY_HAND = "ONNX Runtime, cache by hand"
PEERS = (GENAI, LLAMA, LLAMA_FLASH, ORT_BY_HAND)
MEMORY = "memory"


def contestants(store: Store, texts: Path, threads: int, capacity: int) -> dict[str, Decoder]:
    ours, theirs = store.octet_int4(texts / "calib.txt"), store.genai_int4()
    fused = theirs / "model.onnx"  # It does not declare the depth of its caches.
    return {
        OURS: decoders.OctetWithState(ours, threads, capacity),
        BY_HAND: decoders.ByHand(ours, octet.Model(ours, threads=threads)),
        OURS_ON_THEIRS: decoders.OctetWithState(fused, threads, capacity),
        GENAI: decoders.Genai(theirs, threads, capacity),
        ORT_BY_HAND: decoders.ByHand(fused, ort.load(fused, threads), decoders.empty_caches(ours)),
        LLAMA: decoders.LlamaCpp(store.llama_q4_0(), threads, capacity, flash=False),
        LLAMA_FLASH: decoders.LlamaCpp(store.llama_q4_0(), threads, capacity, flash=True),
    }


def _continue(decoder: Decoder, context: int, token: int) -> None:
    decoder.read(context, [token])
    decoder.generate(NEW_TOKENS - 1)


def _reader(size: int, pool: ThreadPoolExecutor, threads: int) -> Callable[[], object]:
    """Reads `size` bytes for each new token, and does nothing else."""

    def read(part: np.typing.NDArray[np.int32]) -> None:
        for _ in range(NEW_TOKENS):
            part.max()

    parts = np.array_split(np.ones(size // 4, np.int32), threads)
    return lambda: list(pool.map(read, parts))


def _column(timings: dict[str, timing.Timings], tokens: int) -> list[str]:
    fastest = min(PEERS, key=lambda name: timings[name].median)
    return [
        f"{tokens / times.median:.0f} ({timing.speed_up(timings, name, fastest).middle:.2f})"
        for name, times in timings.items()
        if name != MEMORY
    ]


def report_speed(
    store: Store, texts: Path, threads: int, contexts: list[int], seconds: float
) -> None:
    tokens = store.tokens(texts / "eval.txt")
    runners = contestants(store, texts, threads, max(PROMPT, *contexts) + 2 * NEW_TOKENS)
    prompts = {name: partial(runner.read, 0, tokens[:PROMPT]) for name, runner in runners.items()}
    columns = {f"Prompt of {PROMPT}": _column(timing.alternate(prompts, seconds), PROMPT)}
    shares = []
    model = store.octet_int4(texts / "calib.txt")
    position = sum(4 * c.shape[1] * c.shape[3] for c in decoders.empty_caches(model).values())
    for context in contexts:
        calls: dict[str, Callable[[], object]] = {}
        for name, runner in runners.items():
            for first in range(0, context, WINDOW):
                runner.read(first, tokens[first : min(first + WINDOW, context)])
            calls[name] = partial(_continue, runner, context, tokens[context])
        size = model.stat().st_size + position * (context + NEW_TOKENS // 2)
        with ThreadPoolExecutor(threads) as pool:
            timings = timing.alternate(calls | {MEMORY: _reader(size, pool, threads)}, seconds)
        columns[f"New tokens after {context}"] = _column(timings, NEW_TOKENS)
        shares.append(
            f"After {context} tokens, weights and cache are {size / 1e6:.0f} MB. Octet reaches "
            f"{timing.speed_up(timings, OURS, MEMORY).middle:.0%} of the "
            f"{NEW_TOKENS * size / timings[MEMORY].median / 1e9:.1f} GB/s of only reading as much."
        )
    print(f"\nTokens a second on {threads} thread(s), and the ratio to the fastest peer:\n")
    rows = [list(row) for row in zip(runners, *columns.values(), strict=True)]
    print(markdown.grid(["", *columns], rows), "", *shares, sep="\n")


def report_fidelity(store: Store, texts: Path) -> None:
    """Over the second half of each window, as llama-perplexity scores."""
    tokens = store.tokens(texts / "eval.txt")
    runners = contestants(store, texts, 2, 2 * WINDOW)
    del runners[BY_HAND], runners[ORT_BY_HAND], runners[LLAMA]
    source = store.exported("smollm2") / "model.onnx"
    reference = decoders.ByHand(source, ort.load(source, 2))
    divergences: dict[str, list[float]] = {name: [] for name in runners}
    for first in range(0, SCORED_WINDOWS * WINDOW, WINDOW):
        window = tokens[first : first + WINDOW]
        expected = log_softmax(reference.score(window)[WINDOW // 2 : -1], axis=1)
        for name, runner in runners.items():
            actual = log_softmax(runner.score(window)[WINDOW // 2 : -1], axis=1)
            divergences[name].append((np.exp(expected) * (expected - actual)).sum(axis=1).mean())
    rows = [[name, f"{np.mean(values):.4f}"] for name, values in divergences.items()]
    print(markdown.grid(["", "KL divergence from the float model"], rows))
