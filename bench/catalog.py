"""The models that the benchmarks and comparisons use."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from preprocessing import Fit, Preprocessing


class Data(Enum):
    """Where a model's samples come from."""

    IMAGENET = auto()
    COCO = auto()
    SST2 = auto()
    STSB = auto()
    TEXT_ON_PHOTOS = auto()
    TEXT_LINES = auto()
    TURNED_TEXT_LINES = auto()
    DIGITS = auto()
    FILE_BYTES = auto()
    SPEECH_SPECTRA = auto()
    SPEECH_SAMPLES = auto()
    SPEECH_CLIPS = auto()
    SENTENCES_TO_SPEAK = auto()


class Metric(Enum):
    TOP1 = "top-1"
    MAP50 = "mAP@0.5"
    ACCURACY = "accuracy"
    SPEARMAN = "Spearman"
    SQNR = "SQNR"  # No labels: outputs are only compared with those of fp32.


@dataclass(frozen=True)
class Model:
    name: str
    source: str  # A Hugging Face repository, or a file in SHARED_DIR/models.
    data: Data
    preprocessing: Preprocessing | None = None
    metric: Metric = Metric.SQNR
    transformer: bool = False
    cased: bool = False  # Its vocabulary has capital letters.
    quantized: bool = False  # Already int8, by another tool.
    other_sizes: tuple[tuple[int, ...], ...] = ()  # Trailing input dimensions that also work.

    @property
    def calibration_samples(self) -> int:
        """Every quantizer gets the same samples: fewer where calibration is slow."""
        if self.name in ("vit", "piper", "wav2vec2"):
            return 8
        return 32 if self.transformer or self.name == "resnet50" else 64


_MEAN, _STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
_IMAGENET = Preprocessing(224, 224, Fit.CROP, _MEAN, _STD, short_side=256)
_IMAGENET_A1 = Preprocessing(224, 224, Fit.CROP, _MEAN, _STD, short_side=235, bicubic=True)
_IMAGENET_RA = Preprocessing(224, 224, Fit.CROP, _MEAN, _STD, short_side=256, bicubic=True)
_TOKENS = ((7,), (33,))

# fmt: off
MODELS = {model.name: model for model in [
    Model("resnet18", "timm/resnet18.a1_in1k", Data.IMAGENET, _IMAGENET_A1, Metric.TOP1),
    Model("resnet50", "timm/resnet50.a1_in1k", Data.IMAGENET, _IMAGENET_A1, Metric.TOP1),
    Model("mobilenetv2", "timm/mobilenetv2_100.ra_in1k", Data.IMAGENET, _IMAGENET_RA, Metric.TOP1),
    Model("mobilenetv3", "timm/mobilenetv3_large_100.ra_in1k", Data.IMAGENET, _IMAGENET_RA,
          Metric.TOP1),
    Model("efficientnet", "timm/efficientnet_b0.ra_in1k", Data.IMAGENET, _IMAGENET_RA, Metric.TOP1),
    Model("vit", "google/vit-base-patch16-224", Data.IMAGENET,
          Preprocessing(224, 224, mean=127.5, std=127.5), Metric.TOP1, transformer=True),
    Model("distilbert", "distilbert/distilbert-base-uncased-finetuned-sst-2-english", Data.SST2,
          metric=Metric.ACCURACY, transformer=True, other_sizes=_TOKENS),
    Model("minilm", "Xenova/all-MiniLM-L6-v2", Data.STSB,
          metric=Metric.SPEARMAN, transformer=True, other_sizes=_TOKENS),
    Model("bert_ner", "dslim/bert-base-NER", Data.STSB,
          transformer=True, cased=True, other_sizes=_TOKENS),
    Model("wav2vec2", "facebook/wav2vec2-base-960h", Data.SPEECH_CLIPS, transformer=True),
    Model("piper", "rhasspy/piper-voices", Data.SENTENCES_TO_SPEAK),
    Model("yolox", "yolox-nano/yolox_nano.onnx", Data.COCO,
          Preprocessing(416, 416, Fit.LETTERBOX, fill=114, bgr=True), Metric.MAP50),
    Model("ultraface", "ultraface/version-RFB-320.onnx", Data.COCO,
          Preprocessing(240, 320, mean=127, std=128)),
    Model("deeplabv3", "deeplabv3/deeplab_v3_1_default_1.onnx", Data.COCO,
          Preprocessing(257, 257, mean=127.5, std=127.5, channels_last=True)),
    Model("ppocr_det", "ppocr/ch_PP-OCRv3_det_infer.onnx", Data.TEXT_ON_PHOTOS,
          Preprocessing(320, 480, mean=_MEAN, std=_STD, bgr=True),
          other_sizes=((160, 224), (288, 352))),
    Model("ppocr_cls", "ppocr/ch_ppocr_mobile_v2.0_cls_infer.onnx", Data.TURNED_TEXT_LINES,
          Preprocessing(48, 192, Fit.LETTERBOX, 127.5, 127.5, fill=128, bgr=True), Metric.TOP1,
          other_sizes=((48, 100),)),
    Model("ppocr_rec", "ppocr/en_number_mobile_v2.0_rec_infer.onnx", Data.TEXT_LINES,
          Preprocessing(32, 320, Fit.LETTERBOX, 127.5, 127.5, fill=128, bgr=True),
          other_sizes=((32, 100), (32, 57))),
    Model("mnist", "mnist/model.onnx", Data.DIGITS, Preprocessing(28, 28, grey=True), Metric.TOP1),
    Model("espcn", "espcn/float_model.onnx", Data.IMAGENET,
          Preprocessing(128, 128, Fit.CROP, std=255, short_side=128, bicubic=True)),
    Model("magika", "magika/model.onnx", Data.FILE_BYTES),
    Model("dtln", "dtln/model_1.onnx", Data.SPEECH_SPECTRA),
    Model("silero", "silero-vad/silero_vad.onnx", Data.SPEECH_SAMPLES),
    Model("mobilenetv2_qdq", "mobilenetv2-qdq/mobilenet_v2_1.0_224_int8_per_tensor.onnx",
          Data.IMAGENET,
          Preprocessing(224, 224, Fit.CROP, short_side=256, channels_last=True, dtype="uint8"),
          Metric.TOP1, quantized=True),
    Model("shufflenetv2_qop", "shufflenetv2-qoperator/shufflenet-v2-12-int8.onnx", Data.IMAGENET,
          _IMAGENET, Metric.TOP1, quantized=True),
]}

BENCHMARK = ["resnet18", "resnet50", "mobilenetv2", "yolox", "ultraface", "deeplabv3", "ppocr_det",
             "vit", "distilbert", "minilm"]
# fmt: on

PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

# The same networks from PyTorch's other exporter; they share the data of the plain name.
VARIANTS = ["vit.dynamo", "distilbert.dynamo"]


def find(name: str) -> Model:
    return MODELS[name.partition(".")[0]]


def random_weights_marker(models_dir: Path, name: str) -> Path:
    """The file that exists when the trained weights could not be had."""
    return models_dir / f"{name}.random-weights.txt"
