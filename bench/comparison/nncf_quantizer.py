"""Makes int8 models for OpenVINO with NNCF."""

import logging
import tempfile
from pathlib import Path

import nncf
import openvino

from comparison.job import Job
from runtimes import Runtime

GOOD_SQNR_DB = 15

# NNCF's defaults, then its remedies for lost accuracy: asymmetric activations, and halved weight
# ranges, which cannot saturate.
SETTINGS = [
    {},
    {
        "preset": nncf.QuantizationPreset.MIXED,
        "advanced_parameters": nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE
        ),
    },
]


def quantize(job: Job, out: Path) -> None:
    """Writes OpenVINO's own format: `out`, and the weights beside it."""
    nncf.set_log_level(logging.ERROR)
    calls = job.calls()
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        quality: dict[Path, float] = {}
        for index, settings in enumerate(SETTINGS):
            model = nncf.quantize(
                openvino.Core().read_model(job.source),
                nncf.Dataset(calls),
                subset_size=len(calls),
                target_device=nncf.TargetDevice.CPU,
                model_type=nncf.ModelType.TRANSFORMER if job.model.transformer else None,
                **settings,
            )
            path = Path(scratch, f"{index}.xml")
            openvino.save_model(model, path, compress_to_fp16=False)
            quality[path] = job.trial_sqnr_db(Runtime.OPENVINO, path)
            if quality[path] >= GOOD_SQNR_DB:
                break
        best = max(quality, key=quality.__getitem__)
        for suffix in (".bin", ".xml"):
            best.with_suffix(suffix).replace(out.with_suffix(suffix))
