"""Pictures of text, made by drawing STS-B sentences: the source data has only one real one."""

import random

from PIL import Image, ImageDraw, ImageFont

from catalog import Data
from samples import Request, Samples
from samples.photos import coco_photos, picture_sample
from samples.text import stsb_rows


def _phrase(rows: list[list[str]], rng: random.Random) -> str:
    return " ".join(rng.choice(rows)[0].split()[: rng.randint(2, 4)])


def _ink_and_paper(rng: random.Random) -> list[tuple[int, ...]]:
    colours = [tuple(rng.randrange(low, low + 90) for _ in range(3)) for low in (0, 166)]
    rng.shuffle(colours)
    return colours


def text_on_photos(request: Request) -> Samples:
    rng, rows = random.Random(request.calibration), stsb_rows(request)
    for photo, _ in coco_photos(request):
        image = photo.convert("RGB")
        draw = ImageDraw.Draw(image)
        for top in rng.sample(range(0, image.height - 50, 50), k=min(3, image.height // 100)):
            phrase, (ink, paper) = _phrase(rows, rng), _ink_and_paper(rng)
            corner, size = (rng.randrange(image.width // 2), top), rng.randint(18, 40)
            if rng.random() < 0.5:
                draw.rectangle(draw.textbbox(corner, phrase, font_size=size, stroke_width=5), paper)
            draw.text(corner, phrase, ink, font_size=size)
        yield picture_sample(request, image, None)


def text_lines(request: Request) -> Samples:
    """Single lines. For the direction classifier, half are upside down and have label 1."""
    rng, rows = random.Random(request.calibration), stsb_rows(request)
    for index in range(500):
        font = ImageFont.load_default(size := rng.randint(20, 40))
        phrase, (ink, paper) = _phrase(rows, rng)[:10].strip(), _ink_and_paper(rng)
        image = Image.new("RGB", (int(font.getlength(phrase)) + 8, size * 4 // 3), paper)
        ImageDraw.Draw(image).text((4, 0), phrase, ink, font)
        turned = index % 2 if request.model.data is Data.TURNED_TEXT_LINES else 0
        yield picture_sample(request, image.rotate(180 * turned), turned)
