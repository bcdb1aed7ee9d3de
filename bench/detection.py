"""YOLOX's decoder, non-maximum suppression and mean average precision."""

import numpy as np

from arrays import Array

STRIDES = (8, 16, 32)
MIN_SCORE = 0.01
NMS_IOU = 0.65
MAX_DETECTIONS = 100

# Columns of a detection. True boxes have no score.
CLASS, BOX, SCORE = 0, slice(1, 5), 5


def _iou(box: Array, others: Array) -> Array:
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    overlap = sides.clip(0).prod(1)
    union = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1) - overlap
    ratios: Array = overlap / np.maximum(union, 1e-9)
    return ratios


def _suppress(rows: Array) -> Array:
    """Per class; the result is sorted by falling score."""
    rows = rows[np.argsort(-rows[:, SCORE], kind="stable")]
    kept: list[Array] = []
    while len(rows) and len(kept) < MAX_DETECTIONS:
        best, rows = rows[0], rows[1:]
        kept.append(best)
        rows = rows[(rows[:, CLASS] != best[CLASS]) | (_iou(best[BOX], rows[:, BOX]) <= NMS_IOU)]
    return np.reshape(kept, (-1, 6))


def decode_yolox(output: Array, size: int) -> Array:
    """Rows of class, x1, y1, x2, y2 and score, from the output for one square image."""
    grid = np.array([(x, y, s) for s in STRIDES for y, x in np.ndindex(size // s, size // s)])
    cells, strides = grid[:, :2], grid[:, 2:]
    centres = (output[:, :2] + cells) * strides
    halves = np.exp(output[:, 2:4].clip(max=20)) * strides / 2
    boxes = np.hstack([centres - halves, centres + halves])
    scores = output[:, 4:5] * output[:, 5:]
    rows = np.column_stack([scores.argmax(1), boxes, scores.max(1)])
    return _suppress(rows[rows[:, SCORE] >= MIN_SCORE])


def _hits(found: Array, truth: Array) -> Array:
    """Whether each detection, best first, claims a true box that is still free."""
    free = np.ones(len(truth), bool)
    hits = np.zeros(len(found), bool)
    for index, row in enumerate(found):
        overlaps = _iou(row[BOX], truth[:, BOX]) * (free & (truth[:, CLASS] == row[CLASS]))
        if overlaps.max(initial=0) >= 0.5:
            hits[index], free[overlaps.argmax()] = True, False
    return hits


def map50(found: list[Array], truths: Array) -> float:
    """The area under the precision envelope, averaged over the classes that have true boxes."""
    hits = np.concatenate([_hits(rows, truth) for rows, truth in zip(found, truths, strict=True)])
    rows = np.concatenate(found)
    order = np.argsort(-rows[:, SCORE], kind="stable")
    true_classes = truths[..., CLASS][truths[..., CLASS] >= 0]
    precisions = []
    for label, count in zip(*np.unique(true_classes, return_counts=True), strict=True):
        ranked = hits[order][rows[order, CLASS] == label]
        precision = ranked.cumsum() / np.arange(1, len(ranked) + 1)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        precisions.append(envelope[ranked].sum() / count)
    return float(np.mean(precisions))
