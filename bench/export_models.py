"""Downloads the larger benchmark models from Hugging Face and writes them as OUT_DIR/NAME.onnx."""

import argparse
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import timm
import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from torch import Tensor, nn
from transformers import (
    AutoModelForCTC,
    AutoModelForImageClassification,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)

import catalog
from cache import atomic_write

BATCH = {0: "batch"}
BATCH_AND_SEQUENCE = {0: "batch", 1: "sequence"}


class Logits(nn.Module):
    """Gives a Transformers classifier positional inputs and one tensor as output."""

    def __init__(self, model: nn.Module, input_names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: Tensor) -> Tensor:
        logits: Tensor = self.model(**dict(zip(self.input_names, inputs, strict=True))).logits
        return logits


def export(
    model: nn.Module,
    inputs: dict[str, Tensor],
    axes: dict[int, str],
    path: Path,
    *,
    dynamo: bool = False,
    fold: bool = True,
    output_axes: dict[int, str] = BATCH,
) -> None:
    write = partial(
        torch.onnx.export,
        model.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["logits"],
        external_data=False,
        dynamo=dynamo,
    )
    if dynamo:
        write(dynamic_shapes=(tuple(axes for _ in inputs),))
    else:
        dynamic_axes = dict.fromkeys(inputs, axes) | {"logits": output_axes}
        write(dynamic_axes=dynamic_axes, opset_version=17, do_constant_folding=fold)


def untrained(repository: str) -> nn.Module:
    """Random weights, with batch statistics that keep the activations in a usual range."""
    torch.manual_seed(0)
    model: nn.Module = timm.create_model(repository.removeprefix("timm/").split(".")[0])
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(16, 3, 224, 224))
    return model


def export_timm(model: catalog.Model, path: Path) -> None:
    marker = catalog.random_weights_marker(path.parent, model.name)
    try:
        network = timm.create_model(model.source.removeprefix("timm/"), pretrained=True)
        marker.unlink(missing_ok=True)
    except (HfHubHTTPError, LocalEntryNotFoundError):
        if model.name.startswith("resnet"):
            raise
        note = f"{model.source} could not be downloaded: random weights, good for speed only.\n"
        sys.stderr.write(note)
        marker.write_text(note)
        network = untrained(model.source)
    # Without constant folding the BatchNormalization nodes stay.
    export(network, {"image": torch.zeros(1, 3, 224, 224)}, BATCH, path, fold=False)


def export_vit(model: catalog.Model, path: Path, *, dynamo: bool = False) -> None:
    network = AutoModelForImageClassification.from_pretrained(model.source)
    inputs = {"pixel_values": torch.zeros(2, 3, 224, 224)}
    export(Logits(network, list(inputs)), inputs, BATCH, path, dynamo=dynamo)


def text_inputs() -> dict[str, Tensor]:
    mask = torch.ones(2, 16, dtype=torch.int64)
    mask[1, 8:] = 0  # Without padding, tracing could drop the mask.
    return {"input_ids": mask * 1000, "attention_mask": mask}


def export_distilbert(model: catalog.Model, path: Path, *, dynamo: bool = False) -> None:
    network = AutoModelForSequenceClassification.from_pretrained(model.source)
    inputs = text_inputs()
    export(Logits(network, list(inputs)), inputs, BATCH_AND_SEQUENCE, path, dynamo=dynamo)


def export_tagger(model: catalog.Model, path: Path) -> None:
    network = AutoModelForTokenClassification.from_pretrained(model.source)
    inputs = text_inputs()
    inputs["token_type_ids"] = torch.zeros_like(inputs["input_ids"])
    axes = BATCH_AND_SEQUENCE
    export(Logits(network, list(inputs)), inputs, axes, path, output_axes=axes)


def export_wav2vec2(model: catalog.Model, path: Path) -> None:
    network = AutoModelForCTC.from_pretrained(model.source, attn_implementation="eager")
    inputs = {"input_values": torch.zeros(1, 4000)}
    frames = BATCH | {1: "frames"}
    export(Logits(network, list(inputs)), inputs, BATCH_AND_SEQUENCE, path, output_axes=frames)


def download(model: catalog.Model, path: Path, *, file: str = "onnx/model.onnx") -> None:
    shutil.copyfile(hf_hub_download(model.source, file), path)


EXPORTERS: dict[str, Callable[[catalog.Model, Path], None]] = {
    "resnet18": export_timm,
    "resnet50": export_timm,
    "mobilenetv2": export_timm,
    "mobilenetv3": export_timm,
    "efficientnet": export_timm,
    "minilm": download,
    "bert_ner": export_tagger,
    "wav2vec2": export_wav2vec2,
    "piper": partial(download, file=catalog.PIPER_VOICE),
    "distilbert": export_distilbert,
    "vit": export_vit,
    "distilbert.dynamo": partial(export_distilbert, dynamo=True),
    "vit.dynamo": partial(export_vit, dynamo=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT_DIR", help="files already there are kept")
    names = [*catalog.MODELS, *catalog.VARIANTS]
    parser.add_argument("--models", nargs="+", choices=names, default=list(EXPORTERS))
    parser.add_argument(
        "--shared", type=Path, metavar="SHARED_DIR", help="also link the other models from there"
    )
    args = parser.parse_args()

    args.out.mkdir(parents=True, exist_ok=True)
    if args.shared:
        for model in catalog.MODELS.values():
            link = args.out / f"{model.name}.onnx"
            if model.name not in EXPORTERS and not link.exists():
                link.unlink(missing_ok=True)
                link.symlink_to((args.shared / "models" / model.source).resolve(strict=True))
    for name in filter(EXPORTERS.__contains__, args.models):
        path = args.out / f"{name}.onnx"
        if not path.exists():
            with atomic_write(path) as temporary:
                EXPORTERS[name](catalog.find(name), temporary)
        print(path, flush=True)


if __name__ == "__main__":
    main()
