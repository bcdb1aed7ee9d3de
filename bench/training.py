"""Compares `octet train` with PyTorch: ten optimizer steps, and the cost of a QAT step."""

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

import arrays
import workspace
from arrays import Tensors
from octet_cli import OctetCli

EXAMPLE = workspace.BENCH.parent / "examples/fashion_mnist"
STEPS = 10
BATCH = 16
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Optimizer:
    flags: str
    make: Callable[[Iterable[Tensor]], torch.optim.Optimizer]


OPTIMIZERS = [
    Optimizer(
        "--optimizer sgd --lr 0.01 --momentum 0.9 --nesterov --weight-decay 0.001",
        lambda weights: torch.optim.SGD(weights, 0.01, 0.9, weight_decay=0.001, nesterov=True),
    ),
    Optimizer(
        "--optimizer adam --lr 0.0001 --weight-decay 0.01",
        lambda weights: torch.optim.Adam(weights, 0.0001, weight_decay=0.01),
    ),
    Optimizer(
        "--optimizer adamw --lr 0.0001 --weight-decay 0.5",
        lambda weights: torch.optim.AdamW(weights, 0.0001, weight_decay=0.5),
    ),
]


def initializers(model: Path) -> Tensors:
    """With the equal ones that the exporter merged."""
    graph = onnx.load(model).graph
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    aliases = (node for node in graph.node if node.op_type == "Identity")
    return weights | {node.output[0]: weights[node.input[0]] for node in aliases}


def trained_weights(model: Path, trained: Path) -> Tensors:
    """Under the names that the nodes of `model` have for them."""
    names = {node.name: node.input for node in onnx.load(model).graph.node}
    weights = initializers(trained)
    return {
        name: weights[new_name]
        for node in onnx.load(trained).graph.node
        for name, new_name in zip(names[node.name], node.input, strict=True)
        if new_name in weights
    }


def load_weights(network: nn.Module, model: Path) -> None:
    state = {name: torch.tensor(array) for name, array in initializers(model).items()}
    missing = network.load_state_dict(state, strict=False).missing_keys
    if any(not name.endswith("num_batches_tracked") for name in missing):
        raise SystemExit(f"{model} lacks some of {missing}")


def take_step(
    network: nn.Module, optimizer: torch.optim.Optimizer, data: Tensors, at: int
) -> float:
    rows = slice(at * BATCH, (at + 1) * BATCH)
    scores = network(torch.tensor(data["image"][rows]))
    loss = nn.functional.cross_entropy(scores, torch.tensor(data[arrays.LABELS][rows]))
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    optimizer.step()
    return float(loss.item())


def train_arguments(model: Path, data: Path, out: Path, steps: int, threads: int) -> list[str]:
    flags = f"--no-shuffle --schedule constant --batch {BATCH} --steps {steps} --threads {threads}"
    return ["train", str(model), "--data", str(data), "-o", str(out), "--json", *flags.split()]


def compare_steps(octet: OctetCli, threads: int, scratch: Path) -> bool:
    model, data, out = EXAMPLE / "model.onnx", EXAMPLE / "calibration.npz", scratch / "out.onnx"
    samples, before = arrays.load(data), initializers(model)
    agree = True
    for optimizer in OPTIMIZERS:
        network = runpy.run_path(str(EXAMPLE / "train.py"))["Network"]()
        load_weights(network, model)
        stepper = optimizer.make(network.parameters())
        losses = [take_step(network, stepper, samples, step) for step in range(STEPS)]
        expected = {name: value.numpy() for name, value in network.state_dict().items()}

        arguments = train_arguments(model, data, out, STEPS, threads)
        result = json.loads(octet(*arguments, *optimizer.flags.split()))
        after = trained_weights(model, out)
        loss_error = np.abs(np.subtract(result["losses"], losses)).max()
        error = max(np.abs(after[name] - expected[name]).max() for name in before)
        moved = max(np.abs(after[name] - before[name]).max() for name in before if "weight" in name)
        print(optimizer.flags)
        print(f"  largest difference: {loss_error:.1e} in a loss, {error:.1e} in a weight or")
        print(f"  running statistic; the weights moved by up to {moved:.1e}")
        agree &= bool(max(loss_error, error) <= TOLERANCE)
    return agree


def time_pytorch_qat(model: Path, data: Path, steps: int) -> None:
    """Eager-mode QAT of torchvision's ResNet-18, with fused Conv-BN-ReLU and observers."""
    from torch.ao import quantization
    from torchvision.models.quantization import resnet18

    warnings.simplefilter("ignore")
    network = resnet18()
    load_weights(network, model)
    network.fuse_model(is_qat=True)
    network.qconfig = quantization.get_default_qat_qconfig("fbgemm")
    quantization.prepare_qat(network, inplace=True)
    optimizer = torch.optim.SGD(network.parameters(), 1e-4, momentum=0.9)
    samples = arrays.load(data)
    seconds = []
    for step in range(steps):
        start = time.perf_counter()
        take_step(network, optimizer, samples, step)
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"median_step_ms": 1e3 * statistics.median(seconds)}))


def run_measured(command: list[str]) -> tuple[str, float]:
    """The standard output and the peak resident megabytes of a process."""
    # A child's peak starts at that of its parent, so a small process starts it.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-c", launcher, *command], text=True)
    text, _, kibibytes = output.strip().rpartition("\n")
    return text, int(kibibytes) * 1024 / 1e6


def compare_qat(args: argparse.Namespace, scratch: Path) -> bool:
    args.workspace.require("resnet18")
    args.octet.require()
    model, data = args.workspace.model("resnet18"), scratch / "data.npz"
    samples = arrays.load(args.workspace.data("resnet18", "eval"))
    count = args.steps * BATCH
    if count > len(samples[arrays.LABELS]):
        raise SystemExit(f"{args.steps} steps need {count} images; ask for fewer")
    arrays.save(data, {name: array[:count] for name, array in samples.items()})
    flags = "--qat observer --preset fbgemm --effort fast --optimizer sgd --lr 1e-4 --momentum 0.9"
    arguments = train_arguments(model, data, scratch / "out.onnx", args.steps, args.threads)
    this_script = [sys.executable, __file__, f"--threads={args.threads}", f"--steps={args.steps}"]
    commands = {
        "Octet": [str(args.octet.path), *arguments, *flags.split()],
        "PyTorch": [*this_script, "pytorch-qat", str(model), str(data)],
    }
    costs = {}
    for name, command in commands.items():
        output, megabytes = run_measured(command)
        costs[name] = json.loads(output)["median_step_ms"], megabytes
        print(f"{name}: {costs[name][0]:.0f} ms a step, {megabytes:.0f} MB at the peak", flush=True)
    _, idle = run_measured([*this_script, "--help"])
    print(f"Of PyTorch's memory, {idle:.0f} MB is Python with its imports.")
    return all(ours <= theirs for ours, theirs in zip(*costs.values(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    workspace.add_arguments(parser)
    parser.add_argument("--threads", type=int, help="default: 1 for steps, else every CPU")
    parser.add_argument("--steps", type=int, default=4, help="QAT steps to time (default: 4)")
    tasks = parser.add_subparsers(dest="task", required=True)
    tasks.add_parser("steps", help=f"{STEPS} steps on the example network, with each optimizer")
    tasks.add_parser("qat", help=f"time and memory of a QAT step on ResNet-18, batch {BATCH}")
    child = tasks.add_parser("pytorch-qat", help="PyTorch's half of `qat`")
    child.add_argument("model", type=Path)
    child.add_argument("data", type=Path)
    args = parser.parse_args()
    # The order of the sums depends on the threads, and decides a ReLU input that is nearly zero.
    args.threads = args.threads or (1 if args.task == "steps" else len(os.sched_getaffinity(0)))
    torch.set_num_threads(args.threads)
    if args.task == "pytorch-qat":
        time_pytorch_qat(args.model, args.data, args.steps)
        return
    with tempfile.TemporaryDirectory() as scratch:
        if args.task == "steps" and not compare_steps(args.octet, args.threads, Path(scratch)):
            raise SystemExit(f"Octet and PyTorch differ by more than {TOLERANCE}.")
        if args.task == "qat" and not compare_qat(args, Path(scratch)):
            raise SystemExit("Octet takes more time or memory than PyTorch.")


if __name__ == "__main__":
    main()
