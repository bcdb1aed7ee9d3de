"""Draws results as an SVG bar chart."""

from html import escape

from comparison.results import Entry, Race
from runtimes import Runtime

COLOURS = {Runtime.OCTET: "#d55e00", Runtime.ORT: "#0072b2", Runtime.OPENVINO: "#009e73"}
COLUMNS = 2
MARGIN, HEADER = 16, 64
PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW = 440, 100, 230, 18


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def _bar(race: Race, entry: Entry, y: int, scale: float) -> list[str]:
    speed, contestant = race.speed(entry), entry.contestant
    low, high = (LABEL_WIDTH + scale * value for value in (speed.low, speed.high))
    return [
        _text(LABEL_WIDTH - 6, y + 11, contestant.name, 'text-anchor="end"'),
        f'<rect x="{LABEL_WIDTH}" y="{y}" width="{scale * speed.median:.1f}" height="14" '
        f'fill="{COLOURS[contestant.runtime]}" opacity="{1 if contestant.int8 else 0.4}"/>',
        f'<path d="M{low:.1f} {y + 7}H{high:.1f}" stroke="#222"/>',
        _text(
            LABEL_WIDTH + BAR_WIDTH + 8,
            y + 11,
            f"{speed.median:.2f}x, {1e3 * entry.timings.median:.2f} ms",
        ),
    ]


def _panel(race: Race, scale: float) -> list[str]:
    parts = [_text(0, 12, race.title, 'font-weight="bold"')]
    for row, entry in enumerate(race.entries, start=1):
        parts += _bar(race, entry, row * ROW, scale)
    line = f"M{LABEL_WIDTH + scale:.1f} {ROW}v{ROW * len(race.entries)}"
    return [*parts, f'<path d="{line}" stroke="#666" stroke-dasharray="2"/>']


def svg(setting: str, races: list[Race]) -> str:
    scale = BAR_WIDTH / max(race.speed(entry).high for race in races for entry in race.entries)
    title = "Speed relative to the fastest peer (longer is faster; lines span the quartiles)"
    parts = [_text(MARGIN, 26, title, 'font-size="15" font-weight="bold"')]
    parts.append(_text(MARGIN, 44, setting, 'fill="#555"'))
    y = HEADER
    for first in range(0, len(races), COLUMNS):
        row = races[first : first + COLUMNS]
        for column, race in enumerate(row):
            origin = f"translate({MARGIN + column * PANEL_WIDTH} {y})"
            parts += [f'<g transform="{origin}">', *_panel(race, scale), "</g>"]
        y += ROW * (2 + max(len(race.entries) for race in row))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * MARGIN + COLUMNS * PANEL_WIDTH}" '
        f'height="{y}" font-family="sans-serif" font-size="11" fill="#222">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
