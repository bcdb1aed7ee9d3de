"""Writes the README's speed table, and a page for each kind of CPU, from docs/results/*.jsonl."""

import argparse
import re
from pathlib import Path

from cache import atomic_write
from comparison import chart, markdown, results
from comparison.results import CpuResults, Table

README = results.FOLDER.parents[1] / "README.md"
BEGIN, END = "<!-- bench/tables.py writes this table. -->", "<!-- End of the table. -->"

HEADINGS = {
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "mobilenetv2": "MobileNetV2",
    "yolox": "YOLOX-nano",
    "ultraface": "UltraFace",
    "deeplabv3": "DeepLabV3",
    "ppocr_det": "PP-OCR det",
    "minilm": "MiniLM",
    "distilbert": "DistilBERT",
    "vit": "ViT-B/16",
}


def headline(kind: CpuResults) -> dict[str, Table]:
    """The tables of batch 1 with one thread, by model."""
    found = {name: kind.tables.get(results.title_of(name, "batch 1", 1)) for name in HEADINGS}
    return {name: table for name, table in found.items() if table and "octet-int8" in table.rows}


def speed_table(kinds: list[CpuResults]) -> str:
    lines = []
    for kind in filter(headline, kinds):
        tables = headline(kind)
        speeds = {name: f"{t.rows['octet-int8']['speed']:.2f}" for name, t in tables.items()}
        page = kind.path.with_suffix(".md").relative_to(README.parent)
        commits = ", ".join(dict.fromkeys(table.commit for table in tables.values()))
        lines.append([f"[{kind.cpu}]({page})", *(speeds.get(n, "-") for n in HEADINGS), commits])
    return markdown.grid(["CPU", *HEADINGS.values(), "At commit"], lines)


def pages(kind: CpuResults) -> dict[Path, str]:
    files, parts = {}, [f"# {kind.cpu}", "[The benchmark](../benchmark.md) gives the method."]
    if charted := [table for table in headline(kind).values() if len(table.rows) > 1]:
        picture = kind.path.with_suffix(".svg")
        files[picture] = chart.svg(charted)
        parts.append(f"![Speed over the fastest peer at batch 1]({picture.name})")
    parts.append(markdown.report(list(kind.tables.values())))
    return files | {kind.path.with_suffix(".md"): "\n\n".join(parts)}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    kinds = [CpuResults.read(path) for path in sorted(results.FOLDER.glob("*.jsonl"))]
    readme, found = re.subn(
        f"{re.escape(BEGIN)}.*{re.escape(END)}",
        lambda _: f"{BEGIN}\n\n{speed_table(kinds)}\n\n{END}",
        README.read_text(),
        flags=re.DOTALL,
    )
    if not found:
        raise SystemExit(f"{README} has no place for the table: add the lines {BEGIN} and {END}")
    files = {README: readme}
    for kind in kinds:
        files |= pages(kind)
    for path, text in files.items():
        with atomic_write(path) as temporary:
            temporary.write_text(text)


if __name__ == "__main__":
    main()
