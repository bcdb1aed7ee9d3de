"""Times contestants in turn, so that the machine's drift hits all of them alike."""

import gc
import random
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

MIN_ROUNDS = 5
TURN_SECONDS = 0.01  # Shorter calls are repeated within a turn.
LONG_CALL_SECONDS = 0.2  # Longer calls do not notice cold caches or sleeping threads.
MAX_SPIN_SECONDS = 1.0


@dataclass
class Timings:
    turns: list[list[float]] = field(default_factory=list)  # Seconds per call, one list a round.

    def percentile(self, percent: float) -> float:
        return float(np.percentile(np.concatenate(self.turns), percent))

    @property
    def median(self) -> float:
        return self.percentile(50)

    @property
    def calls(self) -> int:
        return sum(map(len, self.turns))


@dataclass(frozen=True)
class Ratio:
    """A ratio of times, between its quartiles over the rounds."""

    low: float
    middle: float
    high: float


def speed_up(timings: Mapping[str, Timings], name: str, over: str) -> Ratio:
    """The median over the rounds."""
    rounds = zip(timings[name].turns, timings[over].turns, strict=True)
    ratios = [np.median(theirs) / np.median(ours) for ours, theirs in rounds]
    return Ratio(*np.percentile(ratios, [25, 50, 75]).tolist())


def _other_thread_runs() -> bool:
    for task in Path("/proc/self/task").iterdir():
        if int(task.name) != threading.get_native_id():
            with suppress(OSError):  # The thread has ended.
                if (task / "stat").read_text().rpartition(")")[2].split()[0] == "R":
                    return True
    return False


def wait_for_spinning_threads() -> None:
    """Every runtime keeps its spin-waiting; the next one just starts when that has stopped."""
    deadline = time.perf_counter() + MAX_SPIN_SECONDS
    while _other_thread_runs():
        if time.perf_counter() > deadline:
            raise SystemExit("A runtime's threads never sleep. Is OMP_WAIT_POLICY set to active?")
        time.sleep(0.001)


def _turn(call: Callable[[], object]) -> list[float]:
    times: list[float] = []
    now = begin = time.perf_counter()
    while now - begin < TURN_SECONDS:
        start = time.perf_counter()
        call()
        now = time.perf_counter()
        times.append(now - start)
    return times


def alternate(calls: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, Timings]:
    """Runs rounds for `seconds`. In each, all contestants take one turn, in a new order."""
    latest = {name: _turn(call) for name, call in calls.items()}
    timings = {name: Timings() for name in calls}
    rng, rounds, deadline = random.Random(0), 0, time.perf_counter() + seconds
    gc.disable()
    try:
        while rounds < MIN_ROUNDS or time.perf_counter() < deadline:
            for name in rng.sample(list(calls), len(calls)):
                wait_for_spinning_threads()
                if latest[name][-1] < LONG_CALL_SECONDS:
                    _turn(calls[name])
                latest[name] = _turn(calls[name])
                timings[name].turns.append(latest[name])
            rounds += 1
    finally:
        gc.enable()
    return timings
