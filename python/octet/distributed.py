"""Working as one of the ranks of an MPI job."""

from dataclasses import dataclass

from octet import _native


@dataclass(frozen=True)
class Rank:
    """This process's place among the ranks."""

    index: int
    """Rank 0 alone writes files, and shows progress and warnings."""
    count: int


def join_job() -> Rank:
    """Joins the job that started this process, as `distributed=True` does on its first use."""
    return Rank(*_native.join_job())
