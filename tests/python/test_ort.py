"""octet.ort beside the real onnxruntime."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import pytest

import octet
from models import CLASSIFIER, COUNTING, FOREVER, parse, run_script, samples
from octet import ort

PAIR = parse(
    "(float[batch, ?, 2] x, int64 n) => (float[batch, ?, 2] y, double m) "
    "{ y = Relu(x) m = Cast<to = 11>(n) }",
    character="a\nb",
)
FEED = {"x": np.array([[[-1, 2]]], np.float32), "n": np.array(7)}


def observe(library: Any) -> list[object]:  # noqa: ANN401
    """What Piper, fastembed and RapidOCR do."""
    options = library.SessionOptions()
    options.graph_optimization_level = library.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = library.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level, options.enable_mem_pattern = 4, False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    session = library.InferenceSession(PAIR, sess_options=options, providers=providers)
    run_options = library.RunOptions()
    run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    runs = [
        session.run(None, FEED),
        session.run([], FEED),
        session.run(["m", "y"], FEED, run_options),
        session.run(["y"], FEED | {"x": [[[3, -4]]]}),
    ]
    return [
        [[(type(y), y.dtype, y.shape, y.tolist()) for y in outputs] for outputs in runs],
        [(arg.name, arg.type, arg.shape) for arg in session.get_inputs() + session.get_outputs()],
        session.get_modelmeta().custom_metadata_map,
        session.get_providers(),
        session.get_provider_options(),
        session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning"),
        library.get_device(),
    ]


def test_behaves_as_onnx_runtime() -> None:
    assert observe(ort) == observe(onnxruntime)


def test_classifies_as_onnx_runtime() -> None:
    feed = {"image": samples("test", 3)["image"]}
    ours, theirs = (x.InferenceSession(CLASSIFIER).run(None, feed) for x in (ort, onnxruntime))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_has_the_same_options_and_values() -> None:
    for name in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
        theirs = getattr(onnxruntime, name).__members__
        assert getattr(ort, name).__members__ == {key: int(x) for key, x in theirs.items()}
    with pytest.raises(AttributeError):
        ort.SessionOptions().intra_op_threads = 1  # type: ignore[attr-defined]


@pytest.mark.parametrize(
    "ask",
    [
        lambda options: options.add_initializer("w", None),
        lambda options: options.register_custom_ops_library("ops.so"),
        lambda options: options.add_session_config_entry("session.set_denormal_as_zero", "1"),
        lambda options: options.add_session_config_entry("session.load_model_format", "ORT"),
        lambda options: setattr(options, "enable_profiling", True),
        lambda options: setattr(options, "optimized_model_filepath", "optimized.onnx"),
    ],
)
def test_refuses_what_it_cannot_honour(ask: Callable[[ort.SessionOptions], None]) -> None:
    options = ort.SessionOptions()
    with pytest.raises(octet.UnsupportedError, match="cannot honour"):
        ask(options)
        ort.InferenceSession(PAIR, options)


def test_warns_of_another_provider() -> None:
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(PAIR, providers=["CUDAExecutionProvider"])
    assert session.get_providers() == ort.get_available_providers() == ["CPUExecutionProvider"]


def test_errors_have_onnx_runtimes_names() -> None:
    errors = ort.capi.onnxruntime_pybind11_state
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession("absent.onnx")
    with pytest.raises(errors.InvalidArgument, match="no output 'z'"):
        ort.InferenceSession(PAIR).run(["z"], FEED)


def test_terminate_ends_a_run_on_another_thread() -> None:
    session, options = ort.InferenceSession(parse(COUNTING)), ort.RunOptions()
    ended = []

    def run() -> None:
        with pytest.raises(octet.CancelledError):
            session.run(None, FOREVER, options)
        ended.append(True)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    options.terminate = True
    thread.join(30)
    assert ended


def test_install_serves_a_librarys_own_imports() -> None:
    script = """
        import octet
        octet.ort.install()
        from onnxruntime import InferenceSession
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
        print(InferenceSession is octet.ort.InferenceSession, InvalidArgument.__module__)
    """
    assert run_script(script) == "True octet.errors"
    with pytest.raises(octet.Error, match="already imported"):
        ort.install()
