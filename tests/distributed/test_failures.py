"""A fault on one rank ends the job with one message, and damages no file."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from models import samples
from ranks import ENVIRONMENT, OCTET, PREFIXES, SECONDS, launcher, octet, octet_in, run

COMMANDS = ["calibrate", "eval", "tune", "train --steps 1"]
EVAL = "eval model.onnx --data test.npz"


@pytest.fixture
def other(folder: Path) -> Path:
    return Path(shutil.copytree(folder, folder.with_name("rank1")))


@pytest.mark.parametrize("command", COMMANDS)
def test_another_model(folder: Path, other: Path, command: str) -> None:
    model = onnx.load(other / "model.onnx")
    first = model.graph.initializer[0]
    first.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(first) + 1, first.name))
    onnx.save(model, other / "model.onnx")
    before = sorted(folder.iterdir())
    error = octet_in([folder, other], f"{command} model.onnx --data train.npz").error()
    assert "model.onnx: rank 1 has another model" in error
    assert sorted(folder.iterdir()) == before


@pytest.mark.parametrize("command", COMMANDS)
def test_other_data(folder: Path, other: Path, command: str) -> None:
    data = samples("calibration", 41)
    data["image"][23, 0, 5, 5] += 1
    np.savez(other / "train.npz", **data)
    error = octet_in([folder, other], f"{command} model.onnx --data train.npz").error()
    assert "train.npz: rank 1 has other data" in error


def test_a_missing_file(folder: Path, other: Path) -> None:
    (other / "test.npz").unlink()
    assert "rank 1: test.npz" in octet_in([folder, other], EVAL).error()


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("calibrate", "calibrate --method minmax", "rank 1 has other settings"),
        ("train --lr 0.1", "train --lr 0.2", "rank 1 has another learning rate"),
        ("eval", "eval --metric f1", "rank 1 has other metrics"),
        ("eval", "eval --nonsense", "--nonsense"),
        ("eval --nonsense", "eval --nonsense", "--nonsense"),
        ("eval", "train", "same command"),
    ],
)
def test_other_flags(folder: Path, first: str, second: str, message: str) -> None:
    commands = (f"{command} model.onnx --data train.npz" for command in (first, second))
    assert message in octet_in([folder, folder], *commands).error()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_damaged_sample(folder: Path, command: str) -> None:
    (folder / "calls").mkdir()
    for i in range(8):
        np.savez(folder / f"calls/{i}.npz", **samples("test", 2))
    (folder / "calls/5.npz").write_text("damaged")
    error = octet(folder, f"{command} model.onnx --data calls", 3).error()
    assert "rank 2: " in error
    assert "calls/5.npz" in error


def test_an_output_that_cannot_be_written(folder: Path) -> None:
    assert (
        "absent/m.onnx"
        in octet(folder, "calibrate model.onnx --data train.npz -o absent/m.onnx", 2).error()
    )


def test_a_library_that_is_missing_or_does_not_match(folder: Path) -> None:
    def error(mpi: str, library: Path) -> str:
        return octet(folder, EVAL, 1, mpi, OCTET_MPI_LIBRARY=str(library)).error()

    mpich, open_mpi = (PREFIXES[name] / "lib" for name in ("mpich", "openmpi"))
    assert "is Open MPI's library, but MPICH's launcher" in error("mpich", open_mpi / "libmpi.so")
    assert "is MPICH's library, but Open MPI's launcher" in error("openmpi", mpich / "libmpi.so")
    assert "standard ABI" in error("mpich", mpich / "libmpi_abi.so")
    assert "is no MPI library" in error("mpich", mpich / "libhwloc.so")
    assert "absent.so" in error("mpich", folder / "absent.so")
    # A launcher that the library cannot reach would leave each rank to write the output alone.
    alone = octet(
        folder,
        f"{EVAL} --distributed",
        SLURM_STEP_NUM_TASKS="4",
        OCTET_MPI_LIBRARY=str(mpich / "libmpi.so"),
    )
    assert "does not match the launcher, which started 4 ranks" in alone.error()


def ranks_in(folder: Path) -> dict[int, int]:
    """The process of each rank that works there."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if (entry / "exe").samefile(OCTET) and (entry / "cwd").samefile(folder):
                for variable in (entry / "environ").read_text().split("\0"):
                    if variable.startswith(("PMI_RANK=", "OMPI_COMM_WORLD_RANK=")):
                        found[int(variable.split("=")[1])] = int(entry.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    ("mpi", "rank", "how"),
    [
        ("mpich", 1, signal.SIGKILL),
        ("mpich", 0, signal.SIGKILL),
        ("openmpi", 1, signal.SIGKILL),
        ("mpich", 1, signal.SIGTERM),
    ],
)
def test_a_rank_is_killed(folder: Path, mpi: str, rank: int, how: signal.Signals) -> None:
    train = "train model.onnx --data train.npz --batch 8 -o out.onnx --checkpoint state"
    (folder / "out.onnx").write_text("earlier")
    command = [
        *launcher(mpi),
        "-n",
        "2",
        str(OCTET),
        *shlex.split(train),
        "--epochs",
        "99999",
        "--distributed",
    ]
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT) as job:
        try:
            deadline = time.monotonic() + SECONDS
            while (
                not (folder / "state").exists()
                and job.poll() is None
                and time.monotonic() < deadline
            ):
                time.sleep(0.02)
            os.kill(ranks_in(folder)[rank], how)
            assert job.wait(SECONDS) != 0
            while ranks_in(folder) and time.monotonic() < deadline:
                time.sleep(0.02)
            assert not ranks_in(folder)
        finally:
            job.terminate()
    assert (folder / "out.onnx").read_text() == "earlier"
    assert octet(folder, f"{train} --epochs 20 --resume state --json").json()["steps"] == 120
    assert not list(folder.glob(".octet-*"))


def test_a_program_that_ends_on_one_rank(folder: Path) -> None:
    script = """if True:
        import octet
        if octet.join_job().index == 0:
            octet.evaluate("model.onnx", "test.npz", distributed=True)
    """
    done = run([*launcher("mpich"), "-n", "2", sys.executable, "-c", script], folder)
    assert done.code != 0
    assert "rank 1 has left the job" in done.err
