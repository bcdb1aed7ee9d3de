"""Octet, through the C API of the library that OCTET_LIBRARY names."""

import ctypes
import math
import os
import weakref
from pathlib import Path

import numpy as np

from arrays import Tensors
from runtimes import Shapes

# By ONNX's type numbers.
TYPES = {1: "float32", 2: "uint8", 3: "int8", 6: "int32", 7: "int64", 9: "bool", 10: "float16"}
TYPES |= {11: "float64", 12: "uint32"}
BACKEND_ONEDNN = 1
NUMBERS = {np.dtype(name): number for number, name in TYPES.items()}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
    )


class Handle(ctypes.c_void_p):
    """As a subclass, it is not turned into an int when a function returns it."""


library = ctypes.CDLL(os.environ["OCTET_LIBRARY"])
library.octet_version.restype = library.octet_error_message.restype = ctypes.c_char_p
library.octet_outputs_get.restype = ctypes.POINTER(Tensor)
for function in (
    *("options_new", "model_load", "model_run", "model_run_into"),
    *("state_new", "state_run", "state_truncate"),
):
    getattr(library, f"octet_{function}").restype = Handle


def check(error: Handle) -> None:
    if error:
        message = library.octet_error_message(error).decode()
        library.octet_error_free(error)
        raise RuntimeError(message)


def describe(arrays: Tensors) -> ctypes.Array[Tensor]:
    tensors = [
        Tensor(
            name.encode(),
            NUMBERS[array.dtype],
            array.ndim,
            (ctypes.c_int64 * array.ndim)(*array.shape),
            array.ctypes.data,
        )
        for name, array in arrays.items()
    ]
    return (Tensor * len(tensors))(*tensors)


def copy_of(tensor: Tensor) -> Tensors:
    array = np.empty(tensor.shape[: tensor.rank], TYPES[tensor.dtype])
    ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
    return {tensor.name.decode(): array}


class Session:
    """With fixed shapes, calls after the first write into the first one's arrays."""

    def __init__(self, path: Path, threads: int, *, fixed_shapes: bool, onednn: bool) -> None:
        self.handle = Handle()
        self._fixed_shapes = fixed_shapes
        self._outputs: Tensors = {}
        self._buffers = describe({})
        options = library.octet_options_new()
        library.octet_options_set_threads(options, threads)
        if onednn:
            library.octet_options_set_backend(options, BACKEND_ONEDNN)
        error = library.octet_model_load(bytes(path), options, ctypes.byref(self.handle))
        library.octet_options_free(options)
        check(error)

    def __del__(self) -> None:
        library.octet_model_free(self.handle)

    def run(self, inputs: Tensors) -> Tensors:
        dense = {name: np.asarray(array, order="C") for name, array in inputs.items()}
        arguments = (self.handle, describe(dense), ctypes.c_size_t(len(dense)), None)
        count = ctypes.c_size_t(len(self._outputs))
        if self._outputs and self._fixed_shapes:
            check(library.octet_model_run_into(*arguments, self._buffers, count))
            return self._outputs
        results = Handle()
        check(library.octet_model_run(*arguments, ctypes.byref(results)))
        tensors = library.octet_outputs_get(results, ctypes.byref(count))
        self._outputs = {}
        for tensor in tensors[: count.value]:
            self._outputs |= copy_of(tensor)
        library.octet_outputs_free(results)
        if self._fixed_shapes:
            self._buffers = describe(self._outputs)
        return self._outputs


class Borrower:
    """Its results lie in Octet's own memory, which is freed when none of them is left."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._run, self._handle = library.octet_model_run, session.handle

    def run(self, inputs: Tensors) -> Tensors:
        dense = {name: np.asarray(array, order="C") for name, array in inputs.items()}
        results, count = Handle(), ctypes.c_size_t(len(dense))
        check(self._run(self._handle, describe(dense), count, None, ctypes.byref(results)))
        owner = Handle()
        weakref.finalize(owner, library.octet_outputs_free, results)
        outputs = {}
        for tensor in library.octet_outputs_get(results, ctypes.byref(count))[: count.value]:
            shape, dtype = tensor.shape[: tensor.rank], np.dtype(TYPES[tensor.dtype])
            memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(tensor.data)
            vars(memory)["owner"] = owner
            outputs[tensor.name.decode()] = np.ndarray(shape, dtype, memory)
        return outputs


class State(Borrower):
    def __init__(self, session: Session, capacity: int) -> None:
        super().__init__(session)
        self._run, self._handle = library.octet_state_run, Handle()
        arguments = (ctypes.c_int64(capacity), None, ctypes.c_size_t(0), ctypes.byref(self._handle))
        check(library.octet_state_new(session.handle, *arguments))
        weakref.finalize(self, library.octet_state_free, self._handle)

    def truncate(self, length: int) -> None:
        check(library.octet_state_truncate(self._handle, ctypes.c_int64(length)))


def version() -> str:
    return f"Octet {library.octet_version().decode()}"


def load(path: Path, threads: int, shapes: Shapes | None = None, mode: str = "") -> Session:
    """The mode "onednn" chooses that back end."""
    return Session(path, threads, fixed_shapes=shapes is not None, onednn=mode == "onednn")
