"""Gives all contestants the same requests, in turns, and times each request once."""

import gc
import random
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from arrays import Tensors
from comparison.contestants import CONTESTANTS
from comparison.timing import LONG_CALL_SECONDS, MIN_ROUNDS, Ratio, wait_for_spinning_threads
from runtimes import Session, shapes_of

TURN_SECONDS = 0.1  # For the slowest contestant.
MOST_REQUESTS_A_TURN = 16


@dataclass
class Replay:
    turns: list[list[float]] = field(default_factory=list)  # Seconds per request, by round.
    # For each shape that came for the first time: its time over that of the same request again.
    new_shape_ratios: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> list[float]:
        return [seconds for turn in self.turns for seconds in turn]


def speed_up(replays: Mapping[str, Replay], name: str, over: str) -> Ratio:
    """The ratio of the means."""
    ours, theirs = (np.array([sum(turn) for turn in replays[who].turns]) for who in (name, over))
    low, high = np.percentile(theirs / ours, [25, 75]).tolist()
    return Ratio(low, float(theirs.sum() / ours.sum()), high)


def _seconds(session: Session, request: Tensors) -> float:
    start = time.perf_counter()
    session.run(request)
    return time.perf_counter() - start


def _turn(session: Session, requests: list[Tensors], repeated: list[bool], replay: Replay) -> None:
    replay.turns.append([])
    for request, repeats in zip(requests, repeated, strict=True):
        seconds = _seconds(session, request)
        replay.turns[-1].append(seconds)
        if repeats:
            replay.new_shape_ratios.append(seconds / _seconds(session, request))


def alternate(
    sessions: Mapping[str, Session], warm_up: Tensors, requests: Iterator[Tensors], seconds: float
) -> dict[str, Replay]:
    """The sessions have run `warm_up`. It brings a contestant's weights back into the caches."""
    cost = {name: _seconds(session, warm_up) for name, session in sessions.items()}
    per_turn = min(1 + int(TURN_SECONDS / max(cost.values())), MOST_REQUESTS_A_TURN)
    replays = {name: Replay() for name in sessions}
    seen = [shapes_of(warm_up)]
    rng, rounds, deadline = random.Random(0), 0, time.perf_counter() + seconds
    gc.disable()
    try:
        while rounds < MIN_ROUNDS or time.perf_counter() < deadline:
            turn, is_new = list(islice(requests, per_turn)), []
            for shapes in map(shapes_of, turn):
                is_new.append(shapes not in seen)
                seen += [shapes] * is_new[-1]
            for name in rng.sample(list(sessions), len(sessions)):
                wait_for_spinning_threads()
                if cost[name] < LONG_CALL_SECONDS:
                    sessions[name].run(warm_up)
                repeated = [new and not CONTESTANTS[name].is_peer for new in is_new]
                _turn(sessions[name], turn, repeated, replays[name])
            rounds += 1
    finally:
        gc.enable()
    return replays
