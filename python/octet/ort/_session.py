"""ONNX Runtime's InferenceSession on an octet.Model."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

from octet._arrays import Array, ArrayLike, Path
from octet.model import Model, TensorInfo
from octet.ort._options import RunOptions, SessionOptions, refuse

PROVIDER = "CPUExecutionProvider"
_ONNX_NAMES = {"float32": "float", "float64": "double"}
_HARMLESS_KEYWORDS = {"disabled_optimizers", "enable_fallback"}

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, object]]]


@dataclass(frozen=True)
class NodeArg:
    """A declared input or output."""

    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """The part of a model's metadata that Octet keeps."""

    custom_metadata_map: dict[str, str]


def _node_arg(info: TensorInfo) -> NodeArg:
    element = _ONNX_NAMES.get(info.dtype, info.dtype)
    return NodeArg(info.name, f"tensor({element})", list(info.shape or ()))


def _warn_of_others(providers: Providers | None) -> None:
    """ONNX Runtime's build for the CPU does the same."""
    for provider in [providers] if isinstance(providers, str) else providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != PROVIDER:
            warnings.warn(f"{name} is not available: Octet runs on the CPU", stacklevel=3)


class InferenceSession:
    """A loaded model, from a path or from bytes. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: Path | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
        **kwargs: object,
    ) -> None:
        options = SessionOptions() if sess_options is None else sess_options
        if not isinstance(options, SessionOptions):
            raise TypeError("sess_options must be an octet.ort.SessionOptions")
        if options.enable_profiling:
            refuse("enable_profiling", "use octet.benchmark with profile=True")
        if options.optimized_model_filepath:
            refuse("optimized_model_filepath", "octet.convert writes the simplified model")
        for keyword, value in kwargs.items():
            if value and keyword not in _HARMLESS_KEYWORDS:
                refuse(keyword)
        _warn_of_others(providers)
        self._options = options
        self._model = Model(path_or_bytes, threads=max(options.intra_op_num_threads, 0))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """Returns the named outputs, or all of them if none is named."""
        cancel = None if run_options is None else run_options._cancel
        if not output_names:
            return list(self._model.run(input_feed, cancel=cancel).values())
        for name in output_names:
            self._model._signature.check_output_name(name)
        outputs = self._model.run(input_feed, cancel=cancel)
        return [outputs[name] for name in output_names]

    def get_inputs(self) -> list[NodeArg]:
        """The declared inputs."""
        return [_node_arg(info) for info in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        """The declared outputs."""
        return [_node_arg(info) for info in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Empty: Octet takes every initializer as a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        """The file's metadata."""
        return ModelMetadata(dict(self._model.metadata))

    def get_session_options(self) -> SessionOptions:
        """Those that the session was made with."""
        return self._options

    def get_providers(self) -> list[str]:
        """Octet runs on the CPU."""
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The CPU has none."""
        return {PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
    ) -> None:
        """Warns of any but the CPU."""
        _warn_of_others(providers)

    def enable_fallback(self) -> None:
        """Does nothing: there is one provider."""

    def disable_fallback(self) -> None:
        """Does nothing: there is one provider."""

    def io_binding(self) -> NoReturn:
        """Refused."""
        refuse("io_binding", "use run, which copies nothing, or octet.Model.run with out=")
