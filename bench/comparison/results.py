"""What the benchmark measured."""

from dataclasses import dataclass

from accuracy import Accuracy
from comparison.contestants import Contestant
from comparison.footprint import Footprint
from comparison.timing import Ratio, Timings, speed_up


@dataclass(frozen=True)
class Entry:
    contestant: Contestant
    timings: Timings
    footprint: Footprint | None = None
    accuracy: Accuracy | None = None


@dataclass(frozen=True)
class Race:
    """All contestants on one model, batch size and thread count."""

    model: str
    batch: int
    threads: int
    macs: int | None
    entries: list[Entry]
    notes: list[str]

    @property
    def title(self) -> str:
        plural = "s" if self.threads > 1 else ""
        return f"{self.model}, batch {self.batch}, {self.threads} thread{plural}"

    @property
    def baseline(self) -> Entry:
        """The fastest peer in any precision or, without peers, the last contestant."""
        peers = [entry for entry in self.entries if entry.contestant.is_peer] or self.entries[-1:]
        return max(peers, key=lambda entry: speed_up(entry.timings, peers[0].timings).median)

    def speed(self, entry: Entry) -> Ratio:
        return speed_up(entry.timings, self.baseline.timings)
