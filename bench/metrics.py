"""Scores of model outputs. Task scores are in points, from 0 to 100."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.stats import spearmanr

import detection
from arrays import Array, Tensors
from catalog import Metric


def sqnr_db(pairs: Iterable[tuple[Array, Array]]) -> float:
    """Over all pairs of expected and actual values. Minus infinity if any actual one is NaN."""
    signal = noise = 0.0
    for expected, actual in pairs:
        if expected.shape != actual.shape:
            raise ValueError(f"expected shape {expected.shape}, got {actual.shape}")
        signal += float(np.square(expected, dtype=float).sum())
        noise += float(np.square(expected.astype(float) - actual).sum())
    if noise == 0:
        return math.inf
    return 10 * math.log10(signal / noise) if signal > 0 and math.isfinite(noise) else -math.inf


def output_sqnr_db(expected: list[Tensors], actual: list[Tensors]) -> dict[str, float]:
    calls = list(zip(expected, actual, strict=True))
    return {name: sqnr_db((e[name], a[name]) for e, a in calls) for name in expected[0]}


def _only_output(outputs: list[Tensors]) -> Array:
    return np.concatenate([next(iter(call.values())) for call in outputs])


def classes(outputs: list[Tensors]) -> Array:
    guesses: Array = _only_output(outputs).argmax(-1)
    return guesses


def _sentence_similarities(inputs: list[Tensors], outputs: list[Tensors]) -> Array:
    """The cosine between the mean token vectors of samples 2i and 2i + 1."""
    mask = np.concatenate([call["attention_mask"] for call in inputs]).astype(np.float32)
    vectors = np.einsum("nt,ntc->nc", mask, _only_output(outputs))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines: Array = (vectors[:-1:2] * vectors[1::2]).sum(1)
    return cosines


def task_score(
    metric: Metric, inputs: list[Tensors], outputs: list[Tensors], labels: Array
) -> float:
    match metric:
        case Metric.TOP1 | Metric.ACCURACY:
            return 100 * float(np.mean(classes(outputs) == labels))
        case Metric.SPEARMAN:
            similarities = _sentence_similarities(inputs, outputs)
            return 100 * float(spearmanr(similarities, labels[1::2]).statistic)
        case Metric.MAP50:
            size = next(iter(inputs[0].values())).shape[-1]
            found = [detection.decode_yolox(output, size) for output in _only_output(outputs)]
            return 100 * detection.map50(found, labels)
        case Metric.SQNR:
            raise ValueError("SQNR is not a task score")
