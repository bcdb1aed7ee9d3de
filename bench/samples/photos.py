"""Labelled pictures: ImageNet classes, COCO boxes and handwritten digits."""

import random

import numpy as np
from PIL import Image, ImageOps
from sklearn.datasets import load_digits

from arrays import Array
from catalog import Metric
from samples import Request, Sample, Samples

MAX_BOXES = 100


def picture_sample(request: Request, image: Image.Image, label: Array | int | None) -> Sample:
    assert request.model.preprocessing
    labelled = request.model.metric is not Metric.SQNR
    return Sample([request.model.preprocessing(image)], label if labelled else None)


def imagenet(request: Request) -> Samples:
    folder = request.shared / "data/imagenet"
    lines = (folder / ("calib.txt" if request.calibration else "eval.txt")).read_text().splitlines()
    if request.calibration:
        random.Random(0).shuffle(lines)  # The list is sorted by class.
    for line in lines:
        path, label = line.split()
        yield picture_sample(request, Image.open(folder / path), int(label))


def coco_photos(request: Request) -> list[tuple[Image.Image, Array]]:
    """Photos and their rows of class, centre x, centre y, width and height, in 0..1."""
    folder = request.shared / "data/coco"
    split = "train2017" if request.calibration else "val2017"
    photos: list[tuple[Image.Image, Array]] = []
    for path in sorted((folder / "images" / split).glob("*.jpg")):
        labels = folder / "labels" / split / f"{path.stem}.txt"
        numbers = labels.read_text().split() if labels.exists() else []
        photos.append((Image.open(path), np.array(numbers, np.float32).reshape(-1, 5)))
    return photos


def coco(request: Request) -> Samples:
    """Labels are rows of class, x1, y1, x2, y2 in letterboxed pixels, padded with -1."""
    assert request.model.preprocessing
    for image, rows in coco_photos(request):
        size = np.array(request.model.preprocessing.letterbox_size(image))
        centres, halves = rows[:, 1:3] * size, rows[:, 3:] * size / 2
        boxes = np.full((MAX_BOXES, 5), -1, np.float32)
        boxes[: len(rows)] = np.hstack([rows[:, :1], centres - halves, centres + halves])
        yield picture_sample(request, image, boxes)


def digits(request: Request) -> Samples:
    """The 8x8 UCI digits that scikit-learn ships, enlarged to look like MNIST's."""
    pixels, labels = load_digits(return_X_y=True)
    for index in range(int(request.calibration), len(labels), 2):
        image = Image.fromarray((pixels[index].reshape(8, 8) * 255 / 16).astype(np.uint8))
        image = ImageOps.expand(image.resize((20, 20), Image.Resampling.BICUBIC), 4)
        yield picture_sample(request, image, int(labels[index]))
