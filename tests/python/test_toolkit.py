"""The toolkit's functions, against the `octet` program and ONNX Runtime."""

import io
import json
import pickle
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import octet
from models import CLASSIFIER, EXAMPLE, Array, OnlyDLPack, parse, reference, run_script, samples
from octet import _job, _native, _progress, keywords

pytestmark = pytest.mark.filterwarnings("ignore::octet.OctetWarning")
CALIBRATION, TEST = samples("calibration", 16), samples("test", 60)


class MineError(Exception):
    pass


def fail(*_: object) -> Any:  # noqa: ANN401
    raise MineError("mine")


def batches(arrays: dict[str, Array], size: int) -> Iterator[tuple[Array, Array]]:
    for start in range(0, len(arrays["labels"]), size):
        yield arrays["image"][start : start + size], arrays["labels"][start : start + size]


def top1(logits: Array) -> float:
    return float(np.mean(logits.argmax(1) == TEST["labels"]))


def accuracy(model: octet.Model) -> float:
    return top1(model.run({"image": TEST["image"]})["logits"])


def program(*arguments: str | Path) -> str:
    return subprocess.check_output([sys.executable, "-m", "octet", *arguments], text=True)


@pytest.fixture
def output(tmp_path: Path) -> Path:
    return tmp_path / "out.onnx"


def test_quantize_writes_the_commands_bytes(tmp_path: Path, output: Path) -> None:
    data, expected = EXAMPLE / "calibration.npz", tmp_path / "expected.onnx"
    flags = "--effort=fast", "--samples=8", "--keep-float=Gemm", "--method=minmax"
    program("calibrate", CLASSIFIER, "--data", data, "-o", expected, *flags)
    report = octet.quantize(
        CLASSIFIER,
        data,
        output,
        effort="fast",
        samples=8,
        keep_float=["Gemm"],
        method="minmax",
        report=tmp_path / "report.html",
    )
    assert output.read_bytes() == expected.read_bytes()
    assert (report.path, report.bytes, report.samples) == (str(output), output.stat().st_size, 8)
    assert {layer.op for layer in report.layers if layer.precision == "fp32"} == {"Gemm"}
    assert "<html" in (tmp_path / "report.html").read_text()


def reused_buffer() -> Iterator[Array]:
    buffer = np.empty((1, 1, 28, 28), np.float32)
    for images, _ in batches(CALIBRATION, 1):
        buffer[:] = images
        yield buffer


def test_every_form_of_data_gives_the_same_model(output: Path) -> None:
    images = CALIBRATION["image"]
    forms: list[Any] = [
        CALIBRATION,
        np.asfortranarray(images),
        {"image": OnlyDLPack(images)},
        ({"image": x, "file": ["a.png"] * len(x)} for x, _ in batches(CALIBRATION, 1)),
        batches(CALIBRATION, 1),
        reused_buffer(),
    ]
    results = []
    for data in forms:
        octet.quantize(CLASSIFIER, data, output, effort="fast", method="minmax")
        results.append(octet.Model(output).run({"image": TEST["image"]})["logits"])
        np.testing.assert_array_equal(results[-1], results[0])
    assert top1(reference(output, {"image": TEST["image"]})[0]) > 0.85


def test_samples_ends_an_endless_generator(output: Path) -> None:
    endless = iter(lambda: {"image": CALIBRATION["image"][:2]}, None)
    assert octet.quantize(CLASSIFIER, endless, output, effort="fast", samples=3).samples == 3


def test_a_generator_takes_bounded_memory(tmp_path: Path) -> None:
    path = tmp_path / "mean.onnx"
    path.write_bytes(parse("(float[1, N] x) => (float[1, 1] y) { y = ReduceMean(x) }"))
    script = """
        import re, numpy as np, octet
        def peak_after(calls):
            data = (np.full((1, 250_000), i, np.float32) for i in range(calls))
            report = octet.evaluate(sys.argv[1], data, metric="loss")
            assert abs(report.models[0].metrics.loss - (calls - 1) / 2) < 0.1, report
            return int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0])
        few = peak_after(20)
        print(peak_after(200) - few)
    """
    assert int(run_script(script, path)) < 30_000  # The 180 further calls hold 180,000 kB.


def test_evaluate_scores_as_onnx_runtime() -> None:
    expected = top1(reference(CLASSIFIER, {"image": TEST["image"]})[0])
    forms: list[Any] = [TEST, batches(TEST, 7), [({"image": x}, y) for x, y in batches(TEST, 50)]]
    for data in forms:
        report = octet.evaluate([CLASSIFIER, CLASSIFIER], data, metric=["top1", "agreement"])
        assert report.models[0].metrics["top1"] == pytest.approx(expected)
        assert report.models[1].metrics["agreement"] == 1


def test_evaluate_takes_a_pytorch_loader() -> None:
    torch = pytest.importorskip("torch")
    rows = torch.utils.data.TensorDataset(*(torch.tensor(TEST[key]) for key in ("image", "labels")))
    loader = torch.utils.data.DataLoader(rows, batch_size=16, shuffle=True, num_workers=1)
    score = octet.evaluate(CLASSIFIER, data=loader).models[0].metrics["top1"]
    assert score == pytest.approx(accuracy(octet.Model(CLASSIFIER)))


def test_benchmark_takes_shapes() -> None:
    shapes: list[Any] = [{"image": (3, 1, 28, 28)}, (3, 1, 28, 28), "image=3x1x28x28"]
    for shape in shapes:
        report = octet.benchmark(CLASSIFIER, CLASSIFIER, shape=shape, seconds=0.01, profile=True)
        assert report.shapes == {"image": [3, 1, 28, 28]}
        assert any(step.op.startswith("Conv") for step in report.models[1].profile)


def test_a_report_is_the_commands_json_and_text(output: Path) -> None:
    octet.convert(CLASSIFIER, output, precision="bf16")
    report = octet.inspect(output, layers=True)
    assert "bfloat16" in report.precision
    assert report == json.loads(program("inspect", output, "--json"))
    assert f"{report}\n" == program("inspect", output, "--layers")
    assert report._repr_html_().startswith("<pre")
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


def test_tune_takes_a_function_as_its_metric(output: Path) -> None:
    report = octet.tune(
        CLASSIFIER,
        batches(CALIBRATION, 4),
        output,
        metric=lambda model: 1 - accuracy(model),
        higher_is_better=False,
        max_drop=0.05,
        absolute=True,
        effort="fast",
        max_trials=1,
    )
    error = 1 - accuracy(octet.Model(CLASSIFIER))
    assert (report.metric, report.float_score, report.goal_met) == ("custom", error, True)
    assert report.goal == pytest.approx(error + 0.05)
    assert report.score == 1 - accuracy(octet.Model(output))


def test_train_calls_hooks_that_can_change_it(output: Path) -> None:
    events: list[str] = []
    trainers: list[octet.Trainer] = []
    weights: list[Array] = []

    def hook(event: octet.TrainEvent, trainer: octet.Trainer) -> None:
        events.append(event)
        trainers.append(trainer)
        name = trainer.weight_names[0]
        if event is octet.TrainEvent.AFTER_BACKWARD:
            assert trainer.gradient(name).any()
            trainer.set_gradient(name, np.ones_like(trainer.gradient(name)))
        if event in ("before_step", "after_step"):
            weights.append(trainer.weight(name))

    report = octet.train(
        CLASSIFIER,
        CALIBRATION,
        output,
        hooks=[hook],
        metric=accuracy,
        steps=1,
        optimizer="sgd",
        learning_rate=0.001,
    )
    assert [event for event in events if "validation" not in event] == [
        event for event in octet.TrainEvent if "validation" not in event
    ]
    assert events.index("before_validation") < events.index("after_validation")
    np.testing.assert_allclose(weights[0] - weights[1], 0.001, rtol=1e-2)
    assert report.metrics == {"custom": accuracy(octet.Model(output))}
    assert trainers[-1].step == 1
    assert trainers[-1].loss == pytest.approx(report.losses[0])
    with pytest.raises(octet.InvalidInputError, match="only inside the hook"):
        trainers[0].weight("any")


def test_train_validates_on_a_generator(output: Path) -> None:
    data, validation = batches(CALIBRATION, 8), batches(TEST, 20)
    report = octet.train(CLASSIFIER, data, output, eval_data=validation, steps=1, metric="top1")
    assert report.metrics["top1"] == pytest.approx(accuracy(octet.Model(output)))


@pytest.mark.parametrize(
    "work",
    [
        lambda out: octet.quantize(CLASSIFIER, map(fail, [1]), out),
        lambda out: octet.quantize(CLASSIFIER, CALIBRATION, out, progress=fail),
        lambda out: octet.tune(CLASSIFIER, CALIBRATION, out, metric=fail),
        lambda out: octet.train(CLASSIFIER, CALIBRATION, out, hooks=fail),
        lambda out: octet.train(CLASSIFIER, CALIBRATION, out, metric=fail, steps=1),
    ],
    ids=["data", "progress", "metric", "hook", "validation"],
)
def test_a_callbacks_exception_comes_out(work: Callable[[Path], object], output: Path) -> None:
    with pytest.raises(MineError, match="mine") as caught:
        work(output)
    assert caught.traceback[-1].name == "fail"
    assert not output.exists()


def test_ctrl_c_ends_long_work() -> None:
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        octet.benchmark(CLASSIFIER, seconds=86400, progress=False)
    signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"efort": "fast"}, TypeError, "did you mean 'effort'"),
        ({"effort": "quick"}, octet.InvalidInputError, "effort: 'quick' is not one of"),
        ({"weight_bits": True}, TypeError, "weight_bits takes no bool"),
        ({"bgr": "no"}, TypeError, "True or False"),
        ({"recipe": "absent.yaml"}, octet.FileError, "absent.yaml"),
    ],
)
def test_bad_keywords_fail_before_the_data_is_read(
    options: dict[str, Any], error: type[Exception], message: str, output: Path
) -> None:
    with pytest.raises(error, match=message):
        octet.quantize(CLASSIFIER, map(fail, [1]), output, **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "needs samples"),
        (iter([]), "no calls"),
        ({}, "no arrays"),
        (CALIBRATION | {"labels": ["shirt"] * 16}, "'labels' has the type"),
        ([(CALIBRATION["image"], ["shirt"] * 16)], "'arr_1' has the type"),
        (list(CALIBRATION["image"]), "call 0 .* add a first axis"),
    ],
)
def test_bad_data_is_named(data: Any, message: str, output: Path) -> None:  # noqa: ANN401
    with pytest.raises(octet.InvalidInputError, match=message):
        octet.quantize(CLASSIFIER, data, output)


def test_a_missing_temporary_folder_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TMPDIR", "/absent")
    with pytest.raises(octet.FileError, match=r"/absent: .* TMPDIR"):
        octet.evaluate(CLASSIFIER, batches(TEST, 4))


def test_warnings_are_issued_and_listed() -> None:
    with pytest.warns(octet.OctetWarning, match="chance") as issued:
        report = octet.evaluate(CLASSIFIER, TEST | {"labels": (TEST["labels"] + 3) % 10})
    assert report.warnings == [str(warning.message) for warning in issued]
    assert issued[0].filename == __file__


@pytest.mark.parametrize(
    ("command", "types", "parameters"),
    [
        ("calibrate", keywords.Quantize, "data output"),
        ("eval", keywords.Evaluate, "data"),
        ("bench", keywords.Benchmark, "shape"),
        ("inspect", keywords.Inspect, ""),
        ("convert", keywords.Common, "output precision"),
        ("tune", keywords.Tune, "data output metric"),
        ("train", keywords.Train, "data output metric"),
    ],
)
def test_every_flag_is_a_typed_keyword(command: str, types: type, parameters: str) -> None:
    flags = _job.describe_flags(_native.new_job(command))
    names = {name for names, _, _ in flags for name in names} - {"model", *parameters.split()}
    assert names | {"progress"} == set(types.__annotations__)


@pytest.mark.parametrize(
    ("terminal", "shown"), [(True, r"\r.*\[[#.]+\]"), (False, r"\d+ of \d+\n")]
)
def test_progress_shows(terminal: bool, shown: str, monkeypatch: pytest.MonkeyPatch) -> None:
    stream = io.StringIO()
    monkeypatch.setattr(stream, "isatty", lambda: terminal)
    monkeypatch.setattr(sys, "stderr", stream)
    for display in (_progress._Lines, _progress._TerminalBar):
        monkeypatch.setattr(display, "interval", 0)
    octet.evaluate(CLASSIFIER, TEST, progress=False)
    assert stream.getvalue() == ""
    octet.evaluate(CLASSIFIER, TEST)
    assert re.search(shown, stream.getvalue())
