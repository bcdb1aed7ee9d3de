"""Tokenized sentences from SST-2 and STS-B."""

import csv
import json
import random
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import BertWordPieceTokenizer

from catalog import PIPER_VOICE
from samples import Request, Sample, Samples

TOKENS = 128


def stsb_rows(request: Request) -> list[list[str]]:
    """Rows of two sentences and a score, shuffled because the files are sorted by genre."""
    path = request.shared / "data/stsb" / ("train.csv" if request.calibration else "dev.csv")
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    random.Random(0).shuffle(rows)
    return rows


def _tokenize(request: Request, sentences: Iterable[tuple[str, float]], inputs: int) -> Samples:
    vocabulary = hf_hub_download(request.model.source, "vocab.txt")
    tokenizer = BertWordPieceTokenizer(vocabulary, lowercase=not request.model.cased)
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    for sentence, label in sentences:
        tokens = tokenizer.encode(sentence)
        rows = [tokens.ids, tokens.attention_mask, tokens.type_ids][:inputs]
        yield Sample([np.array(row, np.int64) for row in rows], label)


def sst2(request: Request) -> Samples:
    path = request.shared / "data/sst2" / ("train.tsv" if request.calibration else "dev.tsv")
    rows = (line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()[1:])
    return _tokenize(request, ((sentence, int(label)) for sentence, label in rows), inputs=2)


def stsb(request: Request) -> Samples:
    """Samples 2i and 2i + 1 are a pair, and both carry its score as their label."""
    scored = ((sentence, float(row[2])) for row in stsb_rows(request) for sentence in row[:2])
    return _tokenize(request, scored, inputs=3)


def sentences_to_speak(request: Request) -> Samples:
    """Piper's inputs. Letters stand in for phonemes, and without noise a length can repeat."""
    settings = Path(hf_hub_download(request.model.source, f"{PIPER_VOICE}.json"))
    symbols = json.loads(settings.read_text(encoding="utf-8"))["phoneme_id_map"]
    for sentence, *_ in stsb_rows(request):
        letters = [symbols[letter][0] for letter in f"^{sentence.lower()}$" if letter in symbols]
        ids = np.full((1, 2 * len(letters) - 1), symbols["_"][0], np.int64)
        ids[0, ::2] = letters
        yield Sample([ids, np.array([ids.size]), np.array([0, 1, 0], np.float32)])
