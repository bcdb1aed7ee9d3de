"""Turns pictures into model inputs."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from PIL import Image

from arrays import Array


class Fit(Enum):
    STRETCH = auto()
    CROP = auto()  # Scale to `short_side`, then take the centre.
    LETTERBOX = auto()  # Keep the ratio, at the top left of a canvas of `fill`.


@dataclass(frozen=True)
class Preprocessing:
    height: int
    width: int
    fit: Fit = Fit.STRETCH
    mean: float | tuple[float, ...] = 0  # Of pixels in 0..255, in the model's channel order.
    std: float | tuple[float, ...] = 1
    short_side: int = 0
    fill: int = 0
    bicubic: bool = False
    bgr: bool = False
    grey: bool = False
    channels_last: bool = False
    dtype: str = "float32"

    def __call__(self, image: Image.Image) -> Array:
        fitted = self._fit(image.convert("RGB"))
        pixels = np.atleast_3d(np.asarray(fitted.convert("L") if self.grey else fitted))
        if self.bgr:
            pixels = pixels[..., ::-1]
        values: Array = ((pixels - np.asarray(self.mean, float)) / self.std).astype(self.dtype)
        return np.ascontiguousarray(values if self.channels_last else values.transpose(2, 0, 1))

    def letterbox_size(self, image: Image.Image) -> tuple[int, int]:
        """The width and height that `image` has on the canvas."""
        scale = min(self.width / image.width, self.height / image.height)
        return round(image.width * scale), round(image.height * scale)

    def _fit(self, image: Image.Image) -> Image.Image:
        resample = Image.Resampling.BICUBIC if self.bicubic else Image.Resampling.BILINEAR
        match self.fit:
            case Fit.STRETCH:
                return image.resize((self.width, self.height), resample)
            case Fit.CROP:
                width, height = (side * self.short_side // min(image.size) for side in image.size)
                left, top = round((width - self.width) / 2), round((height - self.height) / 2)
                box = (left, top, left + self.width, top + self.height)
                return image.resize((width, height), resample).crop(box)
            case Fit.LETTERBOX:
                canvas = Image.new("RGB", (self.width, self.height), (self.fill,) * 3)
                canvas.paste(image.resize(self.letterbox_size(image), resample))
                return canvas
