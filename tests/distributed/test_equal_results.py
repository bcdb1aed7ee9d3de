"""Any number of ranks gives the result of one process."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from models import parse, samples, weights_of, with_weights
from ranks import launcher, octet, octet_in, run

JOBS = [(1, "mpich"), (2, "mpich"), (3, "mpich"), (2, "openmpi"), (3, "openmpi")]
TRAIN = (
    "train model.onnx --data train.npz --threads 1 --json --optimizer sgd --lr 0.01 --momentum 0.5"
)


def assert_same_weights(first: Path, second: Path) -> None:
    expected, actual = weights_of(first), weights_of(second)
    assert expected.keys() == actual.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-4, atol=2e-5, err_msg=name)
        assert ((actual[name] == 0) == (values == 0)).all(), name


@pytest.mark.parametrize(("ranks", "mpi"), JOBS)
def test_calibrate_writes_the_same_bytes(folder: Path, ranks: int, mpi: str) -> None:
    command = "calibrate model.onnx --data train.npz --eval-data test.npz --weight-bits 4 --json"
    alone = octet(folder, f"{command} -o a.onnx --save-stats a.stats").json()
    shared = octet(
        folder, f"{command} -o b.onnx --save-stats b.stats --report b.html", ranks, mpi
    ).json()
    assert (folder / "a.onnx").read_bytes() == (folder / "b.onnx").read_bytes()
    assert (folder / "a.stats").read_bytes() == (folder / "b.stats").read_bytes()
    assert alone["models"][1]["metrics"] == shared["models"][1]["metrics"]
    assert shared["speedup"] > 0
    assert (folder / "b.html").exists()


@pytest.mark.parametrize(
    "flags", ["--samples 2", "--batch 7 --method entropy", "--approach weight-only"]
)
def test_other_calibrations_do_too(folder: Path, flags: str) -> None:
    command = f"calibrate model.onnx --data train.npz {flags} --json"
    octet(folder, f"{command} -o a.onnx").json()
    octet(folder, f"{command} -o b.onnx", 3).json()
    assert (folder / "a.onnx").read_bytes() == (folder / "b.onnx").read_bytes()


@pytest.mark.parametrize(("ranks", "mpi"), JOBS)
def test_eval_gives_the_same_metrics(folder: Path, ranks: int, mpi: str) -> None:
    octet(folder, "calibrate model.onnx --data train.npz --effort fast --json").json()
    metrics = " ".join(f"--metric {name}" for name in ("top1", "f1", "mcc", "agreement", "sqnr_db"))
    for flags in ("", "--batch 5", "--samples 2"):
        command = f"eval model.onnx model.int8.onnx --data test.npz {metrics} {flags} --json"
        assert octet(folder, command, ranks, mpi).json() == octet(folder, command).json()


@pytest.mark.parametrize(("ranks", "images"), [(2, 11), (3, 11), (3, 2)])
def test_eval_gives_the_same_map(folder: Path, ranks: int, images: int) -> None:
    random = np.random.default_rng(1)
    corners = random.uniform(0, 60, (images, 9, 2))
    boxes = np.concatenate([corners, corners + random.uniform(10, 40, corners.shape)], 2)
    classes = random.integers(0, 3, (images, 9, 1))
    # Scores tie, so the order of the images counts.
    scores = np.sort(random.integers(1, 4, (images, 9, 1)) / 4, 1)[:, ::-1]
    found = np.concatenate([boxes + random.normal(0, 3, boxes.shape), scores, classes], 2)
    np.savez(
        folder / "boxes.npz",
        x=found.astype(np.float32),
        labels=np.concatenate([classes, boxes], 2).astype(np.float32),
    )
    (folder / "detector.onnx").write_bytes(
        parse("(float[N,9,6] x) => (float[N,9,6] y) { y = Abs(x) }")
    )
    metrics = "--decoder corners --metric map --metric map_coco"
    command = f"eval detector.onnx --data boxes.npz {metrics} --json"
    alone = octet(folder, command).json()
    assert 0.1 < alone["models"][0]["metrics"]["map"] < 0.95
    assert octet(folder, command, ranks).json() == alone


@pytest.mark.parametrize("ranks", [2, 3])
def test_tune_scores_the_same_trials(folder: Path, ranks: int) -> None:
    command = (
        "tune model.onnx --data train.npz --eval-data test.npz --weight-bits 3 --metric cosine"
        " --max-drop 0 --strategy mse --objective accuracy --max-trials 3 --json"
    )
    results = [octet(folder, f"{command} -o {count}.onnx", count) for count in (0, ranks)]
    assert [result.code for result in results] == [3, 3], results[1].err
    for result in results:
        result.code = 0
    alone, shared = ([trial["score"] for trial in result.json()["trials"]] for result in results)
    assert len(alone) == 3
    assert shared == alone
    assert (folder / "0.onnx").read_bytes() == (folder / f"{ranks}.onnx").read_bytes()


def test_a_time_budget_ends_tuning_on_all_ranks(folder: Path) -> None:
    command = (
        "tune model.onnx --data train.npz --eval-data test.npz --weight-bits 3 --metric cosine"
        " --max-drop 0 --strategy random --budget 4s"
    )
    result = octet(folder, command, 2)
    assert result.code == 3, result.err
    assert result.err.count("the time budget ended the search") == 1
    octet(folder, "eval model.int8.onnx --data test.npz --json").json()


@pytest.mark.parametrize(("ranks", "mpi"), JOBS[:4])
def test_training_is_the_same_up_to_rounding(folder: Path, ranks: int, mpi: str) -> None:
    """With batch normalization, and a last step that has one sample for all ranks."""
    flags = "--batch 8 --epochs 1 --augment flip,crop --ema-decay 0.5 --export ema"
    alone = octet(folder, f"{TRAIN} {flags} -o a.onnx").json()
    shared = octet(folder, f"{TRAIN} {flags} -o b.onnx", ranks, mpi).json()
    assert (shared["batch"], shared["steps"]) == (8, 6)
    np.testing.assert_allclose(shared["losses"], alone["losses"], rtol=1e-4)
    assert shared["epochs"][0]["accuracy"] == alone["epochs"][0]["accuracy"]
    assert_same_weights(folder / "a.onnx", folder / "b.onnx")


@pytest.mark.parametrize(
    "flags",
    [
        "--sparsity 0.5 --prune-method magnitude --prune-in-steps --prune-end 2",
        "--sparsity 0.5 --loss distill",
        "--sparsity 0.25 --pattern channels",
    ],
)
def test_pruning_stays_in_step(folder: Path, flags: str) -> None:
    octet(folder, f"{TRAIN} --batch 7 --steps 3 {flags} -o a.onnx").json()
    octet(folder, f"{TRAIN} --batch 7 --steps 3 {flags} -o b.onnx", 3).json()
    assert_same_weights(folder / "a.onnx", folder / "b.onnx")


@pytest.mark.parametrize(
    "flags", ["--qat observer", "--qat lsq", "--qat lsq --lsq-start first-batch"]
)
def test_scales_stay_in_step(folder: Path, flags: str) -> None:
    """With running statistics: the least change to a batch's would round some values otherwise."""
    command = f"{TRAIN} --batch 7 --steps 1 --freeze-bn-iter 0 --effort fast {flags}"
    for ranks in (0, 3):
        octet(folder, f"{command} -o {ranks}.onnx", ranks).json()
    alone, shared = (weights_of(folder / f"{ranks}.onnx") for ranks in (0, 3))
    scales = [name for name, values in alone.items() if values.dtype == np.float32]
    assert len(scales) > 10
    for name in scales:
        np.testing.assert_allclose(shared[name], alone[name], rtol=1e-4, atol=1e-7, err_msg=name)


def test_calls_of_many_shapes_with_ignored_labels(folder: Path) -> None:
    graph = """(float[N,4,T] x, float[6,4,1] w, float[6] scale, float[6] shift, float[6] mean,
                float[6] var) => (float[N,6,T] y) {
        a = Conv(x, w)
        y = BatchNormalization(a, scale, shift, mean, var)
    }"""
    (folder / "model.onnx").write_bytes(with_weights(graph))
    random = np.random.default_rng(2)
    (folder / "calls").mkdir()
    for i in range(13):
        length = random.choice([3, 5, 7, 9])
        x = random.normal(size=(2, 4, length)).astype(np.float32)
        np.savez(folder / f"calls/{i:02}.npz", x=x, labels=random.integers(-3, 6, (2, length)))
    for flags in ("", "--freeze-bn-iter 0"):
        command = f"{TRAIN.replace('train.npz', 'calls')} --batch 10 --epochs 2 {flags}"
        alone = octet(folder, f"{command} -o a.onnx").json()
        shared = octet(folder, f"{command} -o b.onnx", 3).json()
        np.testing.assert_allclose(shared["losses"], alone["losses"], rtol=1e-5)
        assert_same_weights(folder / "a.onnx", folder / "b.onnx")


def test_a_checkpoint_resumes_on_another_number_of_ranks(folder: Path) -> None:
    command = f"{TRAIN} --batch 8 --schedule constant --sparsity 0.3 --pattern channels"
    octet(folder, f"{command} --steps 4 -o whole.onnx").json()
    octet(folder, f"{command} --steps 1 --checkpoint state", 2).json()
    octet(folder, f"{command} --steps 3 --checkpoint state --resume state", 3).json()
    octet(folder, f"{command} --steps 4 --resume state -o parts.onnx").json()
    assert_same_weights(folder / "whole.onnx", folder / "parts.onnx")


@pytest.mark.parametrize(
    "command",
    [
        "calibrate model.onnx --data train.npz --save-stats s --report r.html",
        "tune model.onnx --data train.npz --eval-data test.npz --max-drop 50%",
        "train model.onnx --data train.npz --eval-data test.npz --steps 2 --checkpoint c",
    ],
)
def test_only_the_first_rank_writes(folder: Path, command: str) -> None:
    other = shutil.copytree(folder, folder.with_name("rank1"))
    before = sorted(other.iterdir())
    (folder / "out").mkdir()
    report = octet_in([folder, other], f"{command} -o out/m.onnx --json").json()
    assert not [warning for warning in report["warnings"] if "unchecked" in warning]
    assert (folder / "out/m.onnx").exists()
    assert sorted(other.iterdir()) == before


@pytest.mark.parametrize("command", ["calibrate --effort fast", "eval"])
def test_a_rank_reads_only_its_share(folder: Path, command: str) -> None:
    """Each has the other's files, but for the first, as noise of the same size."""
    data = samples("test", 9)
    folders = [folder, shutil.copytree(folder, folder.with_name("rank1"))]
    for rank, place in enumerate(folders):
        (place / "calls").mkdir()
        for i in range(9):
            path = place / f"calls/{i}.npz"
            np.savez(path, **{name: values[i : i + 1] for name, values in data.items()})
            if i > 0 and i % 2 != rank:
                path.write_bytes(b"x" * path.stat().st_size)
    assert octet_in(folders, f"{command} model.onnx --data calls --json").json()["samples"] == 9
    assert "calls/1.npz" in octet(folder, f"{command} model.onnx --data calls").error()


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_python_has_the_same_option(folder: Path, mpi: str) -> None:
    script = """if True:
        import numpy as np, octet
        test = dict(np.load("test.npz"))
        octet.quantize("model.onnx", "train.npz", "b.onnx", distributed=True)
        scores = octet.evaluate("model.onnx", test, distributed=True).models[0].metrics
        assert scores == octet.evaluate("model.onnx", test).models[0].metrics
        rank = octet.join_job()
        open(f"{rank.index} of {rank.count}", "w")
    """
    done = run([*launcher(mpi), "-n", "2", sys.executable, "-c", script], folder)
    assert done.code == 0, done.err
    octet(folder, "calibrate model.onnx --data train.npz -o a.onnx --json").json()
    assert (folder / "a.onnx").read_bytes() == (folder / "b.onnx").read_bytes()
    assert (folder / "1 of 2").exists()
