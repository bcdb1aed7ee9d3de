"""Starts ranks as a user does, each in a folder of its own if need be."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OCTET = Path("octet").absolute()
PREFIXES = {"mpich": Path(os.environ["MPICH"]), "openmpi": Path(os.environ["OPEN_MPI"])}
SECONDS = 120
# Open MPI needs a home folder, and a short path for its sockets.
ENVIRONMENT = os.environ | {"HOME": os.environ["TEST_TMPDIR"], "TMPDIR": "/tmp"}


@dataclass
class Finished:
    code: int
    out: str
    err: str

    def json(self) -> dict[str, Any]:
        """Fails if more than one rank has printed."""
        assert self.code == 0, self.err
        return dict(json.loads(self.out))

    def error(self) -> str:
        """Octet's one message. The launcher may add its own."""
        errors = [line for line in self.err.splitlines() if line.startswith("error: ")]
        assert self.code != 0
        assert len(errors) == 1, self.err
        return errors[0]


def launcher(mpi: str) -> list[str]:
    flags = (
        ["--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,sm"]
        if mpi == "openmpi"
        else []
    )
    return [str(PREFIXES[mpi] / "bin/mpirun"), *flags]


def run(command: list[str], folder: Path, **variables: str) -> Finished:
    environment = ENVIRONMENT | variables
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=SECONDS
    )
    return Finished(done.returncode, done.stdout, done.stderr)


def octet(
    folder: Path, arguments: str, ranks: int = 0, mpi: str = "mpich", **variables: str
) -> Finished:
    """With 0 ranks, as one plain process."""
    command = [str(OCTET), *shlex.split(arguments)]
    if ranks:
        command = [*launcher(mpi), "-n", str(ranks), *command, "--distributed"]
    return run(command, folder, **variables)


def octet_in(folders: list[Path], *arguments: str) -> Finished:
    """A rank in each folder, as on machines that share no files; with one command, or one each."""
    command = launcher("mpich")
    for rank, folder in enumerate(folders):
        words = shlex.split(arguments[rank % len(arguments)])
        command += ["-n", "1", "-wdir", str(folder), str(OCTET), *words, "--distributed", ":"]
    return run(command[:-1], folders[0])
