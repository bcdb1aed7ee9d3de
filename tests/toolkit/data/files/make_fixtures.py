"""Writes the fixtures of this folder with NumPy and Pillow: bench/python make_fixtures.py"""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

FOLDER = Path(__file__).parent / "fixtures"
ORIENTATION_TAG = 0x112
FILTERS = {
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "nearest": Image.Resampling.NEAREST,
}


def write_arrays() -> None:
    counting = np.arange(24).reshape(4, 3, 2)
    np.save(FOLDER / "float64.npy", counting.astype("<f8"))
    np.save(FOLDER / "float16.npy", counting.astype("<f2"))
    np.save(FOLDER / "big_endian.npy", counting.astype(">f4"))
    np.save(FOLDER / "fortran.npy", np.asfortranarray(counting.astype(">i2")))
    np.save(FOLDER / "complex.npy", counting.astype("<c8"))
    np.save(FOLDER / "objects.npy", counting.astype(object))
    with (FOLDER / "version2.npy").open("wb") as file:
        np.lib.format.write_array(file, counting.astype("<f4"), version=(2, 0))
    names = np.array(["a", "b", "c", "d"])
    np.savez(FOLDER / "stored.npz", x=counting.astype("<f4"), labels=np.arange(4), names=names)
    np.savez_compressed(FOLDER / "compressed.npz", x=counting.astype("<f4"))
    np.savez_compressed(FOLDER / "compressed_fortran.npz", x=np.asfortranarray(counting * 1.0))


def write_16_bit_png(path: Path, photo: Image.Image) -> None:
    """Pillow reads 16-bit colour, but does not write it."""
    rows = (np.asarray(photo).astype(int) * 256 + 200).astype(">u2")
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", *photo.size, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def turned(orientation: int) -> Image.Exif:
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    return exif


def write_flawed_jpegs(folder: Path) -> list[str]:
    """libjpeg warns of each, and Pillow reads them without a word."""
    plain = (folder / "plain.jpg").read_bytes()
    flawed = {
        "early_end.jpg": plain[:-60] + b"\xff\xd9",
        "bad_code.jpg": plain[:-80] + b"\xff\x00" * 8 + plain[-64:],
        "no_end.jpg": plain[:-2] + bytes(16),
    }
    for name, content in flawed.items():
        (folder / name).write_bytes(content)
    return list(flawed)


def write_nearest() -> None:
    """For each pair of widths, the columns that Pillow picks, in 8 and in 16 bits."""
    picked: dict[str, Any] = {}
    for dtype in (np.uint8, np.uint16):
        rows = [
            Image.fromarray(np.arange(before, dtype=dtype)[None]).resize((after, 1), 0)
            for before in range(1, 41)
            for after in range(1, 41)
        ]
        picked[dtype.__name__] = np.concatenate([np.asarray(row)[0] for row in rows])
    np.savez_compressed(FOLDER / "nearest.npz", **picked)


def write_images(photo: Image.Image) -> None:
    folder = FOLDER / "images"
    folder.mkdir(exist_ok=True)
    translucent = photo.copy()
    translucent.putalpha(photo.getchannel("G"))
    inked = Image.merge("CMYK", [*photo.split(), photo.convert("L").point(lambda x: x // 3)])
    variants: dict[str, tuple[Image.Image, dict[str, Any]]] = {
        "plain.jpg": (photo, {}),
        "progressive.JPG": (photo, {"progressive": True}),
        "grey.jpg": (photo.convert("L"), {}),
        "cmyk.jpg": (inked, {}),
        "plain.png": (photo, {}),
        "really_png.JPEG": (photo, {"format": "PNG"}),
        "no_extension": (photo, {"format": "PNG"}),
        "alpha.png": (translucent, {}),
        "grey_alpha.png": (translucent.convert("LA"), {}),
        "palette.png": (photo.quantize(12), {}),
        "one_bit.png": (photo.convert("1"), {}),
        "turned.png": (photo, {"exif": turned(6)}),
        "lossy.webp": (photo, {}),
        "turned.webp": (translucent, {"lossless": True, "exif": turned(8)}),
        "plain.bmp": (photo, {}),
        "alpha.bmp": (translucent, {}),
        "palette.bmp": (photo.quantize(12), {}),
        "one_bit.bmp": (photo.convert("1"), {}),
        **{f"turned{n}.jpg": (photo, {"exif": turned(n)}) for n in range(2, 9)},
    }
    for name, (image, options) in variants.items():
        image.save(folder / name, **options)
    write_16_bit_png(folder / "deep.png", photo)
    decoded: dict[str, Any] = {
        name: np.asarray(ImageOps.exif_transpose(Image.open(folder / name)).convert("RGB"))
        for name in [*variants, *write_flawed_jpegs(folder)]
    }
    # Pillow keeps only the high byte of 16-bit colour.
    decoded["deep.png"] = np.asarray(photo).astype(np.uint16) * 256 + 200
    grey = photo.convert("L")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(folder / "deep_grey.png")
    decoded["deep_grey.png"] = np.stack([np.asarray(Image.open(folder / "deep_grey.png"))] * 3, -1)
    np.savez_compressed(FOLDER / "decoded.npz", **decoded)


def write_transformed(photo: Image.Image) -> None:
    """Each array is named by the preprocessing record that should give it."""
    results: dict[str, Any] = {
        f"v1; resize {height} {width} {name}": photo.resize((width, height), method)
        for name, method in FILTERS.items()
        for height, width in [(5, 7), (13, 40), (31, 3), (1, 1)]
    }
    results["v1; grey; resize 6 6 bilinear"] = np.asarray(
        photo.convert("L").resize((6, 6), FILTERS["bilinear"])
    )[..., None]
    crop = np.asarray(photo.resize((13, 9), FILTERS["bilinear"]).crop((2, 0, 10, 8)), np.float32)
    mean = np.array([0.1, 0.2, 0.3], np.float32)
    results["v1; cover 9 9; crop 8 8; bgr; divide 255; subtract 0.1 0.2 0.3"] = (
        crop[..., ::-1] / 255 - mean
    )
    for step, top in [("pad", 0), ("pad-center", 2)]:
        canvas = Image.new("RGB", (10, 10), (114, 114, 114))
        canvas.paste(photo.resize((10, 6), FILTERS["bilinear"]), (0, top))
        results[f"v1; fit 10 10; {step} 10 10 114"] = canvas
    planes = [band.convert("F").resize((7, 5), FILTERS["bicubic"]) for band in photo.split()]
    results["v1; multiply 1; resize 5 7 bicubic"] = np.stack([np.asarray(p) for p in planes], -1)
    np.savez_compressed(FOLDER / "transformed.npz", **results)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    photo = Image.fromarray(np.random.default_rng(1).integers(0, 256, (13, 19, 3), np.uint8))
    write_arrays()
    write_images(photo)
    write_transformed(photo)
    write_nearest()


if __name__ == "__main__":
    main()
