"""Draws results as an SVG bar chart."""

from html import escape

from comparison.contestants import CONTESTANTS
from comparison.results import Row, Table
from runtimes import Runtime

COLOURS = {Runtime.OCTET: "#d55e00", Runtime.ORT: "#0072b2", Runtime.OPENVINO: "#009e73"}
COLUMNS = 2
MARGIN, HEADER = 16, 64
PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW = 440, 100, 230, 18


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def _bar(name: str, row: Row, y: int, scale: float) -> list[str]:
    speed, contestant = row["speed"], CONTESTANTS[name]
    low, high = (LABEL_WIDTH + scale * row[key] for key in ("low", "high"))
    return [
        _text(LABEL_WIDTH - 6, y + 11, contestant.name, 'text-anchor="end"'),
        f'<rect x="{LABEL_WIDTH}" y="{y}" width="{scale * speed:.1f}" height="14" '
        f'fill="{COLOURS[contestant.runtime]}" opacity="{1 if contestant.int8 else 0.4}"/>',
        f'<path d="M{low:.1f} {y + 7}H{high:.1f}" stroke="#222"/>',
        _text(
            LABEL_WIDTH + BAR_WIDTH + 8,
            y + 11,
            f"{speed:.2f}x, {row.get('median_ms') or row['mean_ms']:.2f} ms",
        ),
    ]


def _panel(table: Table, scale: float) -> list[str]:
    parts = [_text(0, 12, table.title, 'font-weight="bold"')]
    for place, (name, row) in enumerate(table.rows.items(), start=1):
        parts += _bar(name, row, place * ROW, scale)
    line = f"M{LABEL_WIDTH + scale:.1f} {ROW}v{ROW * len(table.rows)}"
    return [*parts, f'<path d="{line}" stroke="#666" stroke-dasharray="2"/>']


def svg(tables: list[Table]) -> str:
    scale = BAR_WIDTH / max(row["high"] for table in tables for row in table.rows.values())
    title = "Speed relative to the fastest peer (longer is faster; lines span the quartiles)"
    parts = [_text(MARGIN, 26, title, 'font-size="15" font-weight="bold"')]
    parts.append(_text(MARGIN, 44, tables[0].setting, 'fill="#555"'))
    y = HEADER
    for first in range(0, len(tables), COLUMNS):
        row = tables[first : first + COLUMNS]
        for column, table in enumerate(row):
            origin = f"translate({MARGIN + column * PANEL_WIDTH} {y})"
            parts += [f'<g transform="{origin}">', *_panel(table, scale), "</g>"]
        y += ROW * (2 + max(len(table.rows) for table in row))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * MARGIN + COLUMNS * PANEL_WIDTH}" '
        f'height="{y}" font-family="sans-serif" font-size="11" fill="#222">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
