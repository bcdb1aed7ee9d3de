"""Makes int8 models with ONNX Runtime's own tools."""

import logging
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.transformers.optimizer import optimize_model

from arrays import Tensors
from catalog import Data
from comparison.job import Job
from runtimes import Runtime

PER_CHANNEL_OPSET = 13

logging.getLogger().setLevel(logging.ERROR)


class _Reader:
    def __init__(self, calls: list[Tensors]) -> None:
        self._calls = iter(calls)

    def get_next(self) -> Tensors | None:
        return next(self._calls, None)


def _preprocess(job: Job, out: Path) -> None:
    """The folding and shape inference that ONNX Runtime recommends before quantizing."""
    model = onnx.load(job.source)
    if max(o.version for o in model.opset_import if not o.domain) < PER_CHANNEL_OPSET:
        # Old exporters list the weights as inputs, which keeps them from being folded.
        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = [value for value in model.graph.input if value.name not in weights]
        del model.graph.input[:]
        model.graph.input.extend(inputs)
        model.ir_version = max(model.ir_version, 7)
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    upgraded, folded = out.with_name("upgraded.onnx"), out.with_name("folded.onnx")
    onnx.save(model, upgraded)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folded)
    onnxruntime.InferenceSession(upgraded, options, ["CPUExecutionProvider"])
    quantization.quant_pre_process(folded, out, skip_optimization=True, skip_symbolic_shape=True)


def fuse_transformer(job: Job, out: Path) -> None:
    """Applies ONNX Runtime's offline fusions of attention, GELU and layer normalization."""
    kind = "vit" if job.model.preprocessing else "bert"
    optimize_model(str(job.source), kind, opt_level=1).save_model_to_file(str(out))


def _best_weight_range(
    job: Job,
    prepare: Callable[[Job, Path], None],
    quantize: Callable[[Path, Path, bool], None],
    out: Path,
) -> None:
    """Full-range weights saturate without VNNI and halved ones lose a bit: keeps the better."""
    with tempfile.TemporaryDirectory() as scratch:
        prepared = Path(scratch, "prepared.onnx")
        prepare(job, prepared)
        quality = {}
        for reduce_range in (True, False):
            path = Path(scratch, f"{reduce_range}.onnx")
            quantize(prepared, path, reduce_range)
            quality[path] = job.trial_sqnr_db(Runtime.ORT, path)
        shutil.move(max(quality, key=quality.__getitem__), out)


def _operators(job: Job) -> list[str] | None:
    """Quantizing the other operators of a transformer or a voice ruins it."""
    if job.model.data in (Data.SPEECH_CLIPS, Data.SENTENCES_TO_SPEAK):
        return ["Conv", "MatMul", "Gemm"]
    return ["MatMul", "Gemm"] if job.model.transformer else None


def _static(job: Job, out: Path, form: QuantFormat, per_channel: bool = True) -> None:
    def quantize(source: Path, target: Path, reduce_range: bool) -> None:
        quantization.quantize_static(
            source,
            target,
            _Reader(job.calls()),
            quant_format=form,
            op_types_to_quantize=_operators(job),
            per_channel=per_channel,
            reduce_range=reduce_range,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            extra_options={"MatMulConstBOnly": True},
        )

    try:
        _best_weight_range(job, _preprocess, quantize, out)
    except ValueError:
        if not per_channel:
            raise
        # The quantizer's per-channel code fails on some shapes of bias.
        _static(job, out, form, per_channel=False)


def qdq(job: Job, out: Path) -> None:
    _static(job, out, QuantFormat.QDQ)


def qoperator(job: Job, out: Path) -> None:
    _static(job, out, QuantFormat.QOperator)


def dynamic(job: Job, out: Path) -> None:
    def quantize(source: Path, target: Path, reduce_range: bool) -> None:
        quantization.quantize_dynamic(
            source,
            target,
            op_types_to_quantize=["MatMul", "Attention"],
            per_channel=True,
            reduce_range=reduce_range,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )

    _best_weight_range(job, fuse_transformer, quantize, out)
