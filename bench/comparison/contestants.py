"""Who competes, and the model file that each one runs."""

import multiprocessing
import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from cache import atomic_write, fingerprint
from catalog import Model
from comparison.job import Job
from runtimes import Runtime, Session, Shapes, backend


@dataclass(frozen=True)
class Contestant:
    name: str
    runtime: Runtime
    int8: bool
    for_cnns: bool = True
    for_transformers: bool = True
    file_of: str = ""  # Another contestant, whose file it runs.
    mode: str = ""  # Of the runtime.

    @property
    def is_peer(self) -> bool:
        return self.runtime is not Runtime.OCTET

    @property
    def is_fp32(self) -> bool:
        return not self.int8 and not self.mode

    @property
    def maker(self) -> "Contestant":
        return CONTESTANTS[self.file_of or self.name]

    def enters(self, model: Model) -> bool:
        if self.int8 and model.quantized:
            return False
        if self.runtime is Runtime.OPENVINO and self.mode:
            from runtimes import ov

            if ov.defaults_to_fp32():
                return False  # It would be another contestant again.
        return self.for_transformers if model.transformer else self.for_cnns

    def load(self, path: Path, threads: int, shapes: Shapes | None = None) -> Session:
        return backend(self.runtime).load(path, threads, shapes, self.mode)


CONTESTANTS = {
    contestant.name: contestant
    for contestant in [
        Contestant("octet-int8", Runtime.OCTET, int8=True),
        Contestant("octet-onednn", Runtime.OCTET, int8=True, file_of="octet-int8", mode="onednn"),
        Contestant("octet-fp32", Runtime.OCTET, int8=False),
        Contestant("ort-fp32", Runtime.ORT, int8=False),
        Contestant("ort-fused-fp32", Runtime.ORT, int8=False, for_cnns=False),
        Contestant("ort-qdq", Runtime.ORT, int8=True),
        Contestant("ort-qoperator", Runtime.ORT, int8=True, for_transformers=False),
        Contestant("ort-dynamic", Runtime.ORT, int8=True, for_cnns=False),
        Contestant("ort-octet-file", Runtime.ORT, int8=True, file_of="octet-int8"),
        Contestant("ov-fp32", Runtime.OPENVINO, int8=False),
        Contestant("ov-bf16", Runtime.OPENVINO, int8=False, file_of="ov-fp32", mode="default"),
        Contestant("ov-int8", Runtime.OPENVINO, int8=True),
        Contestant("ov-int8-bf16", Runtime.OPENVINO, int8=True, file_of="ov-int8", mode="default"),
    ]
}


class PeerError(RuntimeError):
    """A peer's tool cannot make its file."""


def _make_peer_file(name: str, job: Job, out: Path) -> None:
    sys.stdout = sys.stderr  # For the quantizers' progress bars.
    if name == "ov-int8":
        from comparison import nncf_quantizer

        nncf_quantizer.quantize(job, out)
        return
    from comparison import ort_quantizer

    makers = {
        "ort-fused-fp32": ort_quantizer.fuse_transformer,
        "ort-qdq": ort_quantizer.qdq,
        "ort-qoperator": ort_quantizer.qoperator,
        "ort-dynamic": ort_quantizer.dynamic,
    }
    with atomic_write(out) as temporary:
        makers[name](job, temporary)


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


def model_file(contestant: Contestant, job: Job, folder: Path) -> Path:
    """Makes the file unless `folder` has one from the same model, data and version of the tool."""
    contestant = contestant.maker
    if contestant.name == f"{contestant.runtime}-fp32":
        return job.source
    is_openvino = contestant.runtime is Runtime.OPENVINO
    package = "nncf" if is_openvino else "onnxruntime"
    tool = metadata.version(package) if contestant.is_peer else job.octet.path
    key = fingerprint(job.source, job.calibration, job.samples, tool)
    stem = f"{job.source.stem}.{contestant.name}"
    out = folder / f"{stem}.{key}.{'xml' if is_openvino else 'onnx'}"
    if out.exists():
        return out
    failure = out.with_suffix(".failure.txt")
    if failure.exists():
        raise PeerError(failure.read_text())

    print(f"Making {stem}", file=sys.stderr, flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob(f"{stem}.*"):
        stale.unlink()
    if contestant.is_peer:
        # The quantizers' imports, threads and memory must stay out of the timing process.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            error = pool.submit(_make_peer_file, contestant.name, job, out).exception()
        if isinstance(error, BrokenExecutor | OSError | MemoryError | KeyboardInterrupt):
            raise error  # The machine's fault, which the next run may not have.
        if error:
            failure.write_text(first_line(error))
            raise PeerError(first_line(error)) from error
    else:
        data = ("--data", job.calibration, "--samples", job.samples)
        job.octet("calibrate", job.source, *data, "-o", out)
    return out
