"""Loading and running."""

import gc
import pickle
import signal
import sys
import threading
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest

import octet
from models import CLASSIFIER, COUNTING, FOREVER, Array, OnlyDLPack, parse, reference, samples

NEGATE = parse("(float[N, ?, 3] x) => (float[N, ?, 3] y) { y = Neg(x) }", author="Åsa")
ONES = np.ones((2, 1, 3), np.float32)


@pytest.mark.parametrize("backend", ["auto", "onednn"])
@pytest.mark.parametrize("source", [CLASSIFIER, str(CLASSIFIER), CLASSIFIER.read_bytes()], ids=type)
def test_gives_onnx_runtimes_outputs(source: Path | bytes, backend: octet.model.Backend) -> None:
    inputs = {"image": samples("test", 5)["image"]}
    outputs = octet.Model(source, threads=2, backend=backend).run(inputs)
    assert list(outputs) == ["logits"]
    np.testing.assert_allclose(outputs["logits"], reference(CLASSIFIER, inputs)[0], atol=1e-4)


def test_describes_itself() -> None:
    model = octet.Model(NEGATE)
    assert model.inputs == (octet.TensorInfo("x", "float32", ("N", None, 3)),)
    assert model.outputs[0].name == "y"
    assert model.metadata == {"author": "Åsa"}


@pytest.mark.parametrize(
    "dtype",
    [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
    + ["bool", "float16", "float32", "float64"],
)
def test_every_type_and_layout_arrives(dtype: str) -> None:
    name = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    model = octet.Model(parse(f"({name}[] x) => ({name}[] y) {{ y = Identity(x) }}"))
    random = np.random.default_rng(1)
    for _ in range(40):
        shape = random.integers(0, 6, random.integers(0, 5))
        x = np.asarray(random.integers(0, 100, shape)).astype(dtype)
        steps = tuple(slice(None, None, int(random.choice([1, 1, 2, -1]))) for _ in shape)
        x = np.asarray(x[steps]).transpose(random.permutation(len(shape)))
        unaligned = np.frombuffer(b"." + x.tobytes(), dtype, offset=1).reshape(x.shape)
        forms: list[Any] = [x, OnlyDLPack(x), x.astype(x.dtype.newbyteorder()), unaligned]
        for form in forms:
            np.testing.assert_array_equal(model.run({"x": form})["y"], x, strict=True)


def test_bfloat16_comes_out_as_float32() -> None:
    model = octet.Model(parse("(bfloat16[2] x) => (bfloat16[2] y) { y = Neg(x) }"))
    y = model.run({"x": np.array([1.5, -3], ml_dtypes.bfloat16)})["y"]
    np.testing.assert_array_equal(y, np.array([-1.5, 3], np.float32), strict=True)


def test_lists_take_the_declared_type() -> None:
    model = octet.Model(parse("(int8[N] x, float s) => (int8[N] y, float t) {y=Neg(x) t=Neg(s)}"))
    outputs = model.run({"x": [1, 2], "s": 0.5})
    assert (outputs["y"].tolist(), outputs["t"].item()) == ([-1, -2], -0.5)
    for values in ([0.5], [300]):
        with pytest.raises(octet.InvalidInputError, match="'x' takes int8"):
            model.run({"x": values, "s": 0})


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDLPack])
def test_numpy_copies_neither_inputs_nor_outputs(wrap: Callable[[Array], Any]) -> None:
    model, x = octet.Model(NEGATE), np.ones((1000, 100, 3), np.float32)
    x.flags.writeable = False
    tracemalloc.start()
    y = model.run({"x": wrap(x)})["y"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    assert not y.flags.owndata


def test_outputs_are_the_callers_own() -> None:
    graph = "(float[2] x) => (float[2] y, float[2] c) <float[2] k = {1, 2}> "
    model = octet.Model(parse(graph + "{ y = Identity(x) c = Identity(k) }"))
    x = np.zeros(2, np.float32)
    for array in model.run({"x": x}).values():
        array += 10
    outputs = model.run({"x": x})
    del model
    gc.collect()
    assert (outputs["y"].tolist(), outputs["c"].tolist()) == ([0, 0], [1, 2])


def test_runs_keep_no_references() -> None:
    model, x = octet.Model(NEGATE), ONES.copy()
    before = sys.getrefcount(x)
    model.run({"x": x})
    with pytest.raises(octet.Error):
        model.run({"x": x, "other": x})
    assert sys.getrefcount(x) == before


def test_writes_into_given_arrays() -> None:
    model, y = octet.Model(NEGATE), np.zeros_like(ONES)
    assert model.run({"x": ONES}, out={"y": y})["y"] is y
    assert (y == -1).all()
    for out, message in [
        ({"y": np.zeros((2, 1, 6), np.float32)[..., ::2]}, "not contiguous"),
        ({"y": np.broadcast_to(y, y.shape)}, "read-only"),
        ({"y": np.zeros(5, np.float32)}, r"\[5\]"),
        ({"z": y}, "no output 'z'"),
        ({"y": ONES}, "shares memory with 'x'"),
    ]:
        with pytest.raises(octet.InvalidInputError, match=message):
            model.run({"x": ONES}, out=out)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "'x' is missing"),
        ({"z": ONES}, "no input 'z'"),
        ({"x": ONES[0]}, "the model takes float32"),
        ({"x": ONES.astype(np.float64)}, "is float64"),
        ({"x": ONES.astype(np.complex64)}, "complex64"),
        ({"x": "text"}, "give an array"),
        ({"x": None}, "give an array"),
        ({"x": [[1], [2, 3]]}, "'x' cannot be read"),
    ],
)
def test_bad_inputs_are_named(inputs: dict[str, Any], message: str) -> None:
    with pytest.raises(octet.InvalidInputError, match=message):
        octet.Model(NEGATE).run(inputs)


def test_load_errors_have_their_types(tmp_path: Path) -> None:
    with pytest.raises(octet.FileError, match=r"absent\.onnx"):
        octet.Model(tmp_path / "absent.onnx")
    with pytest.raises(octet.InvalidInputError):
        octet.Model(b"not a model")
    with pytest.raises(octet.InvalidInputError, match="null"):
        octet.Model(f"{CLASSIFIER}\0")
    with pytest.raises(octet.InvalidInputError, match="thread count"):
        octet.Model(NEGATE, threads=-1)
    with pytest.raises(octet.UnsupportedError, match="string"):
        octet.Model(parse("(string[1] x) => (string[1] y) { y = Identity(x) }"))


def test_a_path_need_not_be_utf8(tmp_path: Path) -> None:
    path = tmp_path / "caf\udce9.onnx"
    path.write_bytes(NEGATE)
    assert pickle.loads(pickle.dumps(octet.Model(path))).metadata == {"author": "Åsa"}


def test_warm_up_needs_the_dynamic_shapes() -> None:
    model = octet.Model(NEGATE)
    model.warm_up({"x": (1, 2, 3)})
    with pytest.raises(octet.InvalidInputError, match="dynamic"):
        model.warm_up()


def test_another_thread_runs_meanwhile_and_cancels() -> None:
    model, cancel = octet.Model(parse(COUNTING)), octet.Cancel()
    threading.Timer(0.05, cancel.request).start()
    with pytest.raises(octet.CancelledError):
        model.run(FOREVER, cancel=cancel)
    cancel.withdraw()
    assert model.run({"count": 3, "start": 1}, cancel=cancel)["total"] == 4


def test_ctrl_c_ends_a_run() -> None:
    model = octet.Model(parse(COUNTING))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.run(FOREVER)
    signal.signal(signal.SIGINT, handler)
    assert model.run({"count": 3, "start": 1})["total"] == 4


def test_a_handler_that_raises_nothing_lets_the_run_go_on() -> None:
    model, cancel, seen = octet.Model(parse(COUNTING)), octet.Cancel(), threading.Event()

    def interrupt_then_cancel() -> None:
        time.sleep(0.05)
        signal.raise_signal(signal.SIGINT)
        seen.wait(30)
        time.sleep(0.05)
        requested.append(True)
        cancel.request()

    requested: list[bool] = []
    handler = signal.signal(signal.SIGINT, lambda *_: seen.set())
    threading.Thread(target=interrupt_then_cancel).start()
    with pytest.raises(octet.CancelledError):
        model.run(FOREVER, cancel=cancel)
    signal.signal(signal.SIGINT, handler)
    assert seen.is_set()
    assert requested
