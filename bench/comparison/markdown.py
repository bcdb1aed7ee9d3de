"""Writes results as Markdown tables."""

from collections.abc import Iterable, Sequence

from comparison.results import Row, Table

LEGEND = """\
Speed is the baseline's time over the contestant's, with the quartiles of that ratio over the
rounds. The baseline is the fastest peer in any precision."""

# A row's keys, with their headings and formats.
COLUMNS = {
    "median_ms": ("Median ms", ".3f"),
    "mean_ms": ("Mean ms", ".2f"),
    "p99_ms": ("p99 ms", ".2f"),
    "calls": ("Calls", "d"),
    "new_shape": ("New shape over repeat", ".2f"),
    "gmacs": ("GMAC/s", ".1f"),
    "load_ms": ("Load ms", ".0f"),
    "peak_mb": ("Peak MB", ".0f"),
    "kept_mb": ("MB kept when freed", ".0f"),
    "accuracy": ("Accuracy", "s"),
}


def grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _cell(row: Row, key: str, form: str) -> str:
    return format(row[key], form) if key in row else "-"


def _speed(row: Row) -> str:
    quartiles = f" ({row['low']:.2f}-{row['high']:.2f})" if "low" in row else ""
    return _cell(row, "speed", ".2f") + quartiles


def details(table: Table) -> str:
    keys = [key for key in COLUMNS if any(key in row for row in table.rows.values())]
    lines = [
        [
            name,
            "baseline" if name == table.baseline else _speed(row),
            *(_cell(row, key, COLUMNS[key][1]) for key in keys),
        ]
        for name, row in table.rows.items()
    ]
    header = ["Contestant", "Speed", *(COLUMNS[key][0] for key in keys)]
    return "\n\n".join([f"### {table.title}", grid(header, lines), *table.notes])


def summary(tables: list[Table]) -> str:
    lines = [
        [
            table.title,
            table.baseline or "-",
            *(_speed(table.rows.get(name, {})) for name in ("octet-int8", "octet-onednn")),
            _cell(table.rows.get("octet-fp32", {}), "over_fp32", ".2f"),
        ]
        for table in tables
    ]
    header = [
        "Model",
        "Baseline",
        "Octet int8",
        "Octet int8 on oneDNN",
        "fp32 over the peers' fp32",
    ]
    return grid(header, lines)


def report(tables: list[Table]) -> str:
    """One part for each setting."""
    parts = [LEGEND]
    for commit, setting in dict.fromkeys((table.commit, table.setting) for table in tables):
        alike = [table for table in tables if (table.commit, table.setting) == (commit, setting)]
        parts += [f"## Commit {commit}", setting, summary(alike)]
        parts += [details(table) for table in alike if len(table.rows) > 1]
    return "\n\n".join(parts) + "\n"
