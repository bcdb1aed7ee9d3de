"""Writes results as Markdown tables."""

from collections.abc import Iterable, Sequence

from comparison.results import Entry, Race

LEGEND = """\
Speed is the baseline's time over the contestant's: the median of that ratio over the rounds, with
its quartiles. The baseline is the fastest peer in any precision. Load time runs from the file to
the first result; peak memory includes the runtime's library; each is one run in a fresh process.
SQNR is that of the worst output, against fp32 in ONNX Runtime. p99 needs 100 calls or more."""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _cells(race: Race, entry: Entry) -> dict[str, str]:
    timings, footprint = entry.timings, entry.footprint
    cells = {
        "Contestant": entry.contestant.name,
        "Speed": "baseline" if entry is race.baseline else str(race.speed(entry)),
        "Median ms": f"{1e3 * timings.median:.3f}",
        "p99 ms": f"{1e3 * timings.percentile(99):.3f}" if timings.calls >= 100 else "-",
        "Calls": str(timings.calls),
    }
    if race.macs:
        cells["GMAC/s"] = f"{race.macs / timings.median / 1e9:.1f}"
    if footprint:
        cells |= {"Load ms": f"{footprint.load_ms:.0f}", "Peak MB": f"{footprint.peak_mb:.0f}"}
    if entry.accuracy:
        cells["Accuracy"] = str(entry.accuracy)
    return cells


def details(race: Race) -> str:
    rows = [_cells(race, entry) for entry in race.entries]
    table = _table(list(rows[0]), (list(row.values()) for row in rows))
    return "\n\n".join([f"### {race.title}", table, *race.notes])


def summary(races: list[Race]) -> str:
    ours = {e.contestant.name for r in races for e in r.entries if not e.contestant.is_peer}
    columns = sorted(ours, reverse=True)
    rows = []
    for race in races:
        speeds = {entry.contestant.name: str(race.speed(entry)) for entry in race.entries}
        baseline = [race.baseline.contestant.name, f"{1e3 * race.baseline.timings.median:.2f}"]
        rows.append([race.title, *baseline, *(speeds.get(name, "-") for name in columns)])
    return _table(["Model", "Baseline", "Baseline ms", *(f"{c} speed" for c in columns)], rows)


def report(setting: str, races: list[Race]) -> str:
    return "\n\n".join([setting, summary(races), LEGEND, *map(details, races)]) + "\n"
