"""Loading and running an ONNX model."""

from __future__ import annotations

import functools
import pathlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal

from numpy import ndarray

from octet import _native
from octet._arrays import Array, ArrayLike, Path, as_array, as_input, path_text
from octet.errors import InvalidInputError

Backend = Literal["auto", "onednn"]
_BACKENDS = ("auto", "onednn")


@dataclass(frozen=True)
class TensorInfo:
    """A declared input or output."""

    name: str
    dtype: str
    """NumPy's name, such as "float32"."""
    shape: tuple[int | str | None, ...] | None
    """None if the rank is unknown. A dynamic extent is its name, or None if it has none."""


class _Signature:
    """The inputs and outputs of a model, or of a run with a state."""

    def __init__(self, inputs: _native.Tensors, outputs: _native.Tensors) -> None:
        self.inputs = tuple(self._describe(*tensor) for tensor in inputs)
        self.outputs = tuple(self._describe(*tensor) for tensor in outputs)
        self.input_types = {info.name: info.dtype for info in self.inputs}
        self.output_names = tuple(info.name for info in self.outputs)

    @staticmethod
    def _describe(
        name: str, dtype: str, shape: tuple[int, ...] | None, axes: tuple[str, ...]
    ) -> TensorInfo:
        if shape is None:
            return TensorInfo(name, dtype, None)
        names = dict(enumerate(axes))
        extents = (size if size >= 0 else names.get(i) or None for i, size in enumerate(shape))
        return TensorInfo(name, dtype, tuple(extents))

    def check_output_name(self, name: str) -> None:
        if name not in self.output_names:
            known = ", ".join(self.output_names)
            raise InvalidInputError(f"the model has no output '{name}'; its outputs are: {known}")

    def targets(self, out: Mapping[str, Array]) -> list[Array | None]:
        for name, array in out.items():
            self.check_output_name(name)
            if not isinstance(array, ndarray):
                raise TypeError(f"out['{name}'] must be a NumPy array")
        return [out.get(name) for name in self.output_names]


class Cancel:
    """Ends runs from another thread: give it to `Model.run`, and call `request`."""

    def __init__(self) -> None:
        self._handle = _native.new_cancel_request()

    def request(self) -> None:
        """Runs that were given it raise `CancelledError` before their next kernel."""
        _native.set_cancel_request(self._handle, True)

    def withdraw(self) -> None:
        """Makes it fit for further runs."""
        _native.set_cancel_request(self._handle, False)


class State:
    """What a model remembers between the calls of one stream. `Model.new_state` makes it.

    It serves one call at a time. A call that fails or is interrupted leaves it as it was.
    """

    def __init__(self, handle: _native.Handle, signature: _Signature, capacity: int) -> None:
        self._handle, self._signature, self._capacity = handle, signature, capacity

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """What a run with this state takes: the model's inputs, less those that it holds."""
        return self._signature.inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        """What a run with this state returns."""
        return self._signature.outputs

    @property
    def length(self) -> int:
        """The positions in the caches; 0 for a model that has none."""
        return _native.state_length(self._handle)

    @property
    def capacity(self) -> int:
        """The most positions that the caches take."""
        return self._capacity

    def reset(self) -> None:
        """Starts a new stream."""
        self.truncate(0)

    def truncate(self, length: int) -> None:
        """Forgets all but the first `length` positions. Only caches can be cut back."""
        _native.truncate_state(self._handle, length)

    def __reduce__(self) -> Any:
        raise TypeError("a state cannot be pickled or copied; make one with new_state")


class Model:
    """A loaded model. Any number of threads may run it at once.

    Args:
        source: An ONNX file, or its bytes. A model with external data must be given by path.
        threads: For each run. 0 takes what the CPU mask and the container's quota allow.
        backend: "auto" takes the fastest kernel for each layer, and "onednn" prefers oneDNN.
        low_memory: Gives up Winograd convolutions, whose weights take up to 8 times the room.
        max_cached_plans: For so many sets of input shapes, the plans are kept.
    """

    _load_again: Callable[[], Model] | None = None

    def __init__(
        self,
        source: Path | bytes | bytearray | memoryview,
        *,
        threads: int = 0,
        backend: Backend = "auto",
        low_memory: bool = False,
        max_cached_plans: int = 16,
    ) -> None:
        if backend not in _BACKENDS:
            raise InvalidInputError(f"there is no back end {backend!r}; choose auto or onednn")
        in_memory = isinstance(source, bytes | bytearray | memoryview)
        given = bytes(source) if in_memory else path_text(source)  # type: ignore[arg-type]
        options = threads, max_cached_plans, low_memory, _BACKENDS.index(backend)
        self._describe(_native.load_model(given, *options))
        if isinstance(given, str):
            self._load_again = functools.partial(
                Model,
                pathlib.Path(given).absolute(),
                threads=threads,
                backend=backend,
                low_memory=low_memory,
                max_cached_plans=max_cached_plans,
            )

    @classmethod
    def _of(cls, handle: _native.Handle) -> Model:
        model = cls.__new__(cls)
        model._describe(handle)
        return model

    def _describe(self, handle: _native.Handle) -> None:
        inputs, outputs, metadata = _native.describe_model(handle)
        self._handle = handle
        self._signature = _Signature(inputs, outputs)
        self._metadata = dict(metadata)

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """The declared inputs."""
        return self._signature.inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        """The declared outputs."""
        return self._signature.outputs

    @property
    def metadata(self) -> Mapping[str, str]:
        """The file's metadata, such as "octet.preprocess"."""
        return MappingProxyType(self._metadata)

    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        state: State | None = None,
        out: Mapping[str, Array] | None = None,
        cancel: Cancel | None = None,
    ) -> dict[str, Array]:
        """Runs the model without the GIL, and returns its outputs by name, in their order.

        Args:
            inputs: By name: NumPy arrays, or anything with DLPack, of the declared types. They
                are read in place. One that is not contiguous is gathered first.
            state: Feeds the inputs that it holds, and takes the outputs that follow them.
            out: Arrays of the right types and shapes, into which those outputs are written.
            cancel: Lets another thread end the run. Ctrl-C ends it in any case.
        """
        signature = self._signature if state is None else state._signature
        try:
            items = inputs.items()
        except AttributeError:
            names = ", ".join(signature.input_types)
            raise TypeError(f"give the inputs as a dict with the keys: {names}") from None
        arrays = {
            name: x if type(x) is ndarray else as_input(name, x, signature.input_types.get(name))
            for name, x in items
        }
        results = _native.run(
            self._handle,
            arrays,
            None if out is None else signature.targets(out),
            None if state is None else state._handle,
            None if cancel is None else cancel._handle,
        )
        return dict(zip(signature.output_names, results, strict=True))

    def warm_up(self, shapes: Mapping[str, Sequence[int]] | None = None) -> None:
        """Runs once on zeros, so that a later run with these shapes is as fast as any.

        Inputs with a fixed shape may be left out.
        """
        _native.warm_up(self._handle, list((shapes or {}).items()))

    def new_state(
        self,
        capacity: int = 2048,
        *,
        pairs: Mapping[str, str] | None = None,
        initial: Mapping[str, ArrayLike] | None = None,
    ) -> State:
        """Makes a state for one stream of calls, such as a conversation or an audio channel.

        Args:
            capacity: The most positions that the caches take. Memory is used as they fill.
            pairs: For an input, the output that feeds it in the next call. Those named
                `past_key_values.*` and `present.*` are found without help.
            initial: For an input in `pairs`, what the first call reads in place of zeros.
        """
        pairs = pairs or {}
        first = {name: as_array(name, value) for name, value in (initial or {}).items()}
        for name in first.keys() - pairs.keys():
            raise InvalidInputError(f"'{name}' has an initial value; name its output in `pairs`")
        triples = [(name, output, first.get(name)) for name, output in pairs.items()]
        handle, inputs, outputs = _native.new_state(self._handle, capacity, triples)
        return State(handle, _Signature(inputs, outputs), capacity)

    def __reduce__(self) -> tuple[Callable[[], Model], tuple[()]]:
        """Another process loads the file again."""
        if self._load_again is None:
            raise TypeError("only a model that was loaded by path can be pickled")
        return self._load_again, ()

    def __repr__(self) -> str:
        inputs, outputs = ([info.name for info in side] for side in (self.inputs, self.outputs))
        return f"<octet.Model {', '.join(inputs)} -> {', '.join(outputs)}>"
