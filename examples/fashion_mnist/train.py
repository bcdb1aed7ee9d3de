"""Trains the example network on Fashion-MNIST and writes it with two slices of the data."""

import argparse
import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

BATCH = 64
CALIBRATION_IMAGES = 256
TEST_IMAGES = 1000


@dataclass(frozen=True)
class Split:
    images: Tensor  # [N, 1, 28, 28], 0..1
    labels: Tensor

    def save(self, path: Path, count: int | None = None) -> None:
        images, labels = self.images[:count].numpy(), self.labels[:count].numpy()
        np.savez_compressed(path, image=images, labels=labels)


def read_split(folder: Path, name: str) -> Split:
    def read(kind: str, header_bytes: int) -> Tensor:
        raw = gzip.decompress((folder / f"{name}-{kind}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(raw, np.uint8, offset=header_bytes))

    return Split(read("images-idx3", 16).view(-1, 1, 28, 28) / 255, read("labels-idx1", 8).long())


def conv_bn(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.first = conv_bn(inputs, outputs, 3, stride)
        self.second = conv_bn(outputs, outputs, 3)
        same_shape = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same_shape else conv_bn(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.second(torch.relu(self.first(x))) + self.shortcut(x))


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = conv_bn(1, 16, 3)
        self.pool = nn.MaxPool2d(2)
        self.block1 = ResidualBlock(16, 16)
        self.block2 = ResidualBlock(16, 32)
        self.block3 = ResidualBlock(32, 64, stride=2)
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))

    def forward(self, image: Tensor) -> Tensor:
        x = self.pool(torch.relu(self.stem(image)))
        logits: Tensor = self.head(self.block3(self.block2(self.block1(x))))
        return logits


def train(network: nn.Module, data: Split, epochs: int) -> None:
    steps = len(data.labels) // BATCH
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, epochs * steps, pct_start=0.2)
    network.train()
    for epoch in range(1, epochs + 1):
        total = 0.0
        for batch in torch.randperm(len(data.labels))[: steps * BATCH].view(steps, BATCH):
            loss = nn.functional.cross_entropy(network(data.images[batch]), data.labels[batch])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / steps:.4f}", flush=True)
    network.eval()


def export(network: nn.Module, path: Path) -> None:
    torch.onnx.export(
        network,
        (torch.zeros(1, 1, 28, 28),),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "N"}, "logits": {0: "N"}},
        opset_version=17,
        dynamo=False,
        do_constant_folding=False,  # Keeps the BatchNormalization nodes.
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="folder of the four idx files (default: that of Debian's dataset-fashion-mnist)",
    )
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument(
        "--full-data",
        type=Path,
        metavar="DIR",
        help="instead of training, write the whole data set as DIR/train.npz and DIR/test.npz",
    )
    args = parser.parse_args()
    try:
        training, test = read_split(args.data, "train"), read_split(args.data, "t10k")
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing: install dataset-fashion-mnist or pass --data")

    if args.full_data:
        args.full_data.mkdir(parents=True, exist_ok=True)
        training.save(args.full_data / "train.npz")
        test.save(args.full_data / "test.npz")
        return

    torch.manual_seed(0)
    torch.set_num_threads(1)  # The result would otherwise depend on the number of cores.
    network = Network()
    for parameter in network.parameters():
        if parameter.dim() == 4:  # Channels-last convolutions train faster on a CPU.
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    train(network, training, args.epochs)
    with torch.no_grad():
        batches = torch.split(test.images, BATCH)
        guesses = torch.cat([network(batch).argmax(1) for batch in batches])
    print(f"test accuracy {(guesses == test.labels).float().mean():.2%}")

    args.out.mkdir(parents=True, exist_ok=True)
    export(network, args.out / "model.onnx")
    training.save(args.out / "calibration.npz", CALIBRATION_IMAGES)
    test.save(args.out / "test.npz", TEST_IMAGES)


if __name__ == "__main__":
    main()
