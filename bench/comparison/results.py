"""What a benchmark measured, and the files that keep it for each kind of CPU."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cache import atomic_write
from comparison.contestants import CONTESTANTS
from comparison.timing import Ratio

FOLDER = Path(__file__).resolve().parents[2] / "docs/results"

type Row = dict[str, Any]  # By the keys of markdown.COLUMNS.


@dataclass(frozen=True)
class Table:
    """All contestants on one model, kind of request and thread count."""

    title: str
    setting: str  # The CPU's features and the runtimes' versions.
    commit: str  # Octet's.
    baseline: str  # The fastest peer in any precision or, without peers, the last contestant.
    rows: dict[str, Row]
    notes: list[str] = field(default_factory=list)


def title_of(model: str, requests: str, threads: int) -> str:
    return f"{model}, {requests}, {threads} thread{'s' if threads > 1 else ''}"


def add_speeds(rows: Mapping[str, Row], speed_up: Callable[[str, str], Ratio]) -> str:
    """Returns the baseline. `speed_up` says how much faster one contestant is than another."""

    def fastest(names: list[str]) -> str:
        """Against the first contestant, so that noise never picks a peer that flatters it."""
        return max(names, key=lambda name: speed_up(name, next(iter(rows))).middle)

    peers = [name for name in rows if CONTESTANTS[name].is_peer]
    baseline = fastest(peers or list(rows)[-1:])
    fp32_peers = [name for name in peers if CONTESTANTS[name].is_fp32]
    for name, row in rows.items():
        ratio = speed_up(name, baseline)
        row |= {"speed": ratio.middle, "low": ratio.low, "high": ratio.high}
        if name == "octet-fp32" and fp32_peers:
            row["over_fp32"] = speed_up(name, fastest(fp32_peers)).middle
    return baseline


@dataclass(frozen=True)
class CpuResults:
    """Stored as JSON lines: the CPU's name, then one table a line."""

    cpu: str
    tables: dict[str, Table]  # By title.

    @property
    def path(self) -> Path:
        return FOLDER / f"{'-'.join(re.findall(r'[a-z0-9]+', self.cpu.lower()))}.jsonl"

    @staticmethod
    def read(path: Path) -> "CpuResults":
        head, *lines = map(json.loads, path.read_text().splitlines())
        return CpuResults(head["cpu"], {line["title"]: Table(**line) for line in lines})

    @staticmethod
    def of(cpu: str) -> "CpuResults":
        empty = CpuResults(cpu, {})
        return CpuResults.read(empty.path) if empty.path.exists() else empty

    def add(self, table: Table) -> None:
        """Replaces the table of that title, and saves."""
        self.tables[table.title] = table
        text = json.dumps([{"cpu": self.cpu}, *map(asdict, self.tables.values())])
        lines = json.loads(text, parse_float=lambda number: float(f"{float(number):.4g}"))
        with atomic_write(self.path) as temporary:
            temporary.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
