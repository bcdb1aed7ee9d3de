"""Compares generation with llama.cpp and ONNX Runtime; see docs/generation.md."""

import argparse
from pathlib import Path

import octet_wheel
import workspace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    workspace.add_arguments(parser)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=10, help="for each timed row")
    tasks = parser.add_subparsers(dest="task", required=True)
    for task, purpose in (("speed", "tokens a second"), ("fidelity", "KL divergence")):
        command = tasks.add_parser(task, help=f"{purpose} of SmolLM2-135M at 4 bits")
        command.add_argument("texts", type=Path, help="a folder with calib.txt and eval.txt")
    tasks.choices["speed"].add_argument("--contexts", type=int, nargs="+", default=[128, 2048])
    tasks.add_parser("speech", help="Whisper-tiny").add_argument("recording", type=Path)
    tasks.add_parser("agreement", help="GPT-2 and T5-small with a state and without one")
    arguments = parser.parse_args()

    octet_wheel.use(arguments.octet.path.parent / octet_wheel.IN_BAZEL_BIN)
    from generation import agreement, files, language, speech  # They import that wheel.

    store = files.Store(arguments.workspace.root / "generation", arguments.octet)
    if arguments.task == "fidelity":
        language.report_fidelity(store, arguments.texts)
    elif arguments.task == "agreement":
        agreement.report(store)
    elif arguments.task == "speech":
        speech.report(store, arguments.recording, arguments.threads, arguments.seconds)
    else:
        for threads in arguments.threads:
            language.report_speed(
                store, arguments.texts, threads, arguments.contexts, arguments.seconds
            )


if __name__ == "__main__":
    main()
