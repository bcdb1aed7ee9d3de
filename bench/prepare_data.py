"""Writes preprocessed samples for the catalog's models.

Each model gets OUT_DIR/NAME/calib.npz and eval.npz, or folders calib and eval with one call per
file. eval_full.npz holds the whole evaluation set.
"""

import argparse
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np

import arrays
import catalog
from catalog import Data, Metric
from model_files import input_names
from samples import Request, Samples, files, ocr, photos, speech, text

CALIBRATION_SAMPLES = 100
EVALUATION_SAMPLES = 64

SOURCES: dict[Data, Callable[[Request], Samples]] = {
    Data.IMAGENET: photos.imagenet,
    Data.COCO: photos.coco,
    Data.DIGITS: photos.digits,
    Data.SST2: text.sst2,
    Data.STSB: text.stsb,
    Data.TEXT_ON_PHOTOS: ocr.text_on_photos,
    Data.TEXT_LINES: ocr.text_lines,
    Data.TURNED_TEXT_LINES: ocr.text_lines,
    Data.FILE_BYTES: files.file_bytes,
    Data.SPEECH_SPECTRA: speech.spectra,
    Data.SPEECH_SAMPLES: speech.waveforms,
    Data.SPEECH_CLIPS: speech.clips,
    Data.SENTENCES_TO_SPEAK: text.sentences_to_speak,
}
WHOLE_CALLS = {
    Data.FILE_BYTES,
    Data.SPEECH_SPECTRA,
    Data.SPEECH_SAMPLES,
    Data.SPEECH_CLIPS,
    Data.SENTENCES_TO_SPEAK,
}


def write(request: Request, names: list[str], count: int | None, stem: Path) -> None:
    samples = list(islice(SOURCES[request.model.data](request), count))
    calls = [dict(zip(names, sample.inputs, strict=True)) for sample in samples]
    if request.model.data in WHOLE_CALLS:
        arrays.save_calls(stem, calls)
    else:
        tensors = {name: np.stack([call[name] for call in calls]) for name in names}
        if samples[0].label is not None:
            labels = np.array([sample.label for sample in samples])
            tensors[arrays.LABELS] = labels.astype("float32" if labels.dtype.kind == "f" else int)
        arrays.save(stem.with_suffix(".npz"), tensors)
    print(f"{stem}: {len(samples)} samples", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, metavar="SHARED_DIR")
    parser.add_argument("out", type=Path, metavar="OUT_DIR")
    parser.add_argument("--models", nargs="+", choices=catalog.MODELS, default=list(catalog.MODELS))
    parser.add_argument(
        "--models-dir", type=Path, help="from export_models.py (default: OUT_DIR/../models)"
    )
    parser.add_argument(
        "--full",
        action="store_true",
        help="write eval_full.npz for labelled pictures too (up to 600 MB a model), not only text",
    )
    args = parser.parse_args()

    for model in map(catalog.find, args.models):
        path = args.shared / "models" / model.source
        if not path.exists():
            path = (args.models_dir or args.out.parent / "models") / f"{model.name}.onnx"
        if not path.exists():
            parser.error(f"{path} is missing: run export_models.py first")
        names, folder = input_names(path), args.out / model.name
        write(Request(args.shared, model, True), names, CALIBRATION_SAMPLES, folder / "calib")
        evaluation = Request(args.shared, model, False)
        write(evaluation, names, EVALUATION_SAMPLES, folder / "eval")
        if model.data in (Data.SST2, Data.STSB) or (args.full and model.metric is not Metric.SQNR):
            write(evaluation, names, None, folder / "eval_full")


if __name__ == "__main__":
    main()
