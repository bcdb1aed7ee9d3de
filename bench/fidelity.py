"""Compares the output SQNR of Octet's default int8 file with ONNX Runtime's and NNCF's."""

import argparse
import math
import statistics
import sys
from dataclasses import dataclass

import arrays
import catalog
import workspace
from accuracy import Evaluator
from comparison import macs
from comparison.contestants import CONTESTANTS, model_file
from comparison.job import Job
from runtimes import Runtime, shapes_of

# ONNX Runtime's QOperator form has the numbers of its Q/DQ form.
COLUMNS = {
    "octet-int8": "Octet",
    "ort-qdq": "ONNX Runtime, static",
    "ort-dynamic": "ONNX Runtime, dynamic",
    "ov-int8": "NNCF",
}


@dataclass(frozen=True)
class Entry:
    sqnr_db: float
    int8_share: float | None

    def __str__(self) -> str:
        share = "" if self.int8_share is None else f" ({self.int8_share:.0%})"
        return f"{self.sqnr_db:.1f}{share}"

    @property
    def is_mostly_int8(self) -> bool:
        """An exact result shows that nothing was quantized."""
        return self.sqnr_db < math.inf and (self.int8_share is None or self.int8_share > 0.5)


def measure(args: argparse.Namespace, name: str) -> dict[str, Entry | None]:
    """By contestant; None for a peer that fails on the model."""
    space, model = args.workspace, catalog.find(name)
    space.require(name)
    calibration = space.data(name, "calib")
    job = Job(model, space.model(name), calibration, model.calibration_samples, args.octet)
    evaluate = Evaluator(space, args.octet, name, samples=args.samples, threads=args.threads)
    shapes = shapes_of(arrays.load_calls(calibration, 1)[0])
    entries: dict[str, Entry | None] = {}
    for contestant in (CONTESTANTS[key] for key in COLUMNS if CONTESTANTS[key].enters(model)):
        try:
            path = model_file(contestant, job, space.root / "peers")
            sqnr_db = evaluate(contestant.runtime, path).sqnr_db
            entries[contestant.name] = Entry(sqnr_db, macs.int8_share(path, shapes))
        except Exception as error:
            if contestant.runtime is Runtime.OCTET:
                raise
            print(f"{contestant.name} fails on {name}: {error}", file=sys.stderr)
            entries[contestant.name] = None
    return entries


def lead_db(entries: dict[str, Entry | None]) -> float | None:
    """Octet's, over the best of the peers that quantize most of the work."""
    ours, *peers = entries.values()
    best = max((peer.sqnr_db for peer in peers if peer and peer.is_mostly_int8), default=math.nan)
    return ours.sqnr_db - best if ours and math.isfinite(best) else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [name for name, model in catalog.MODELS.items() if not model.quantized]
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--samples", type=int, default=32, help="unseen ones (default: 32)")
    parser.add_argument("--threads", type=int, default=1)
    workspace.add_arguments(parser)
    args = parser.parse_args()

    print(f"| Model | {' | '.join(COLUMNS.values())} | Lead |\n|---|{'--:|' * (len(COLUMNS) + 1)}")
    leads = []
    for name in args.models:
        entries = measure(args, name)
        cells = [str(entries[key] or "fails") if key in entries else "" for key in COLUMNS]
        if (lead := lead_db(entries)) is not None:
            leads.append(lead)
        cells.append("" if lead is None else f"{lead:+.1f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if leads:
        print(f"\nLead: median {statistics.median(leads):+.1f} dB, least {min(leads):+.1f} dB.")


if __name__ == "__main__":
    main()
