"""Pruned models, as ONNX Runtime runs them."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

import octet
from models import CLASSIFIER, EXAMPLE, Array, reference, samples, weights_of, with_weights

pytestmark = pytest.mark.filterwarnings("ignore::octet.OctetWarning")

# Each has 32 channels in "a", whose weights are "w"; the test makes half of them copies.
IMAGE = "float[N,3,6,6] x, float[32,3,3,3] w"
FIRST = "a = Conv<pads=[1,1,1,1]>(x, w)"
NARROWABLE = {
    "plain": f"""
        ({IMAGE}, float[5,32,3,3] v) => (float[N,5,4,4] y) {{
        {FIRST} b = Relu(a) y = Conv(b, v) }}""",
    "transposed": f"""
        ({IMAGE}, float[32,5,3,3] v) => (float[N,5,13,13] y) {{
        {FIRST} b = Relu(a) y = ConvTranspose<strides=[2,2]>(b, v) }}""",
    "flattened": f"""
        ({IMAGE}, float[288,5] v) => (float[N,5] y) <int64[2] s = {{-1,288}}> {{
        {FIRST} b = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a) c = Reshape(b, s)
        y = MatMul(c, v) }}""",
    "shape at run time": f"""
        ({IMAGE}, float[5,32] v)
        => (float[N,5] y) <int64[1] k = {{32}}, int64[2] axes = {{2,3}}> {{
        {FIRST} b = Relu(a) c = ReduceMean(b, axes) n = Shape<end=1>(x)
        s = Concat<axis=0>(n, k) d = Reshape(c, s) y = Gemm<transB=1>(d, v) }}""",
    "joined": f"""
        ({IMAGE}, float[5,67,1,1] v) => (float[N,5,6,6] y) {{
        {FIRST} b = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(a) c = Concat<axis=1>(a, x, b)
        y = Conv(c, v) }}""",
    "resized": """
        (float[1,3,6,6] x, float[32,3,3,3] w, float[32,5] v)
        => (float[1,9,9,5] y) <int64[4] s = {1,32,9,9}> {
        a = Conv(x, w) b = Resize(a, , , s) c = Transpose<perm=[0,2,3,1]>(b)
        y = MatMul(c, v) }""",
}
# Their channels differ, so the test only holds them to what the removal must keep.
TIED = {
    "residual, depthwise and gate": f"""
        ({IMAGE}, float[32] scale, float[32] shift, float[32] mean, float[32] var,
        float[64,1,3,3] dw, float[64] db, float[16,64,1,1] s1, float[64,16,1,1] s2,
        float[32,64,1,1] p, float[32,1,1] slope, float[5,32,1,1] v)
        => (float[N,5,6,6] y) {{
        {FIRST} b = BatchNormalization(a, scale, shift, mean, var)
        c = Conv<group=32, pads=[1,1,1,1]>(b, dw, db) d = GlobalAveragePool(c) e = Conv(d, s1)
        f = Relu(e) g = Conv(f, s2) h = Sigmoid(g) i = Mul(c, h) j = Conv(i, p) k = Add(j, b)
        l = PRelu(k, slope) y = Conv(l, v) }}""",
    "split": f"""
        ({IMAGE}, float[16,16,3,3] u, float[5,48,1,1] v) => (float[N,5,6,6] y) {{
        {FIRST} b, c = Split<axis=1, num_outputs=2>(a) d = Conv<pads=[1,1,1,1]>(c, u)
        e = Relu(d) f = Concat<axis=1>(b, c, e) y = Conv(f, v) }}""",
    "feed-forward": """
        (float[N,7,24] x, float[24,96] w, float[96] b, float[24,96] gate, float[96,24] v,
        float[24] scale, float[24,4] head)
        => (float[N,7,4] y) {
        a = MatMul(x, w) c = Add(a, b) d = Gelu(c) e = MatMul(x, gate) f = Mul(d, e)
        g = MatMul(f, v) h = Add(g, x) i = LayerNormalization(h, scale) y = MatMul(i, head) }""",
}


def sqnr(expected: Array, actual: Array) -> float:
    return float(10 * np.log10(np.sum(expected**2) / np.sum((expected - actual) ** 2)))


class Subject:
    """A model, and seeded inputs whose neighbouring values are alike."""

    def __init__(self, folder: Path, model: bytes) -> None:
        self.path, self.pruned = folder / "model.onnx", folder / "pruned.onnx"
        self.path.write_bytes(model)
        port = onnx.load(self.path).graph.input[0].type.tensor_type.shape.dim
        noise = np.random.default_rng(3).normal(size=(130, *(axis.dim_value for axis in port[1:])))
        self.inputs = (1 + np.cumsum(noise, -1) / 2).astype(np.float32)

    def prune(self, **options: Any) -> float:  # noqa: ANN401
        """Without training. Returns the SQNR on unseen inputs."""
        self.report = octet.train(self.path, self.inputs[:120], self.pruned, epochs=0, **options)
        onnx.checker.check_model(self.pruned, full_check=True)
        expected, actual = (
            np.concatenate([reference(model, {"x": x[None]})[0] for x in self.inputs[120:]])
            for model in (self.path, self.pruned)
        )
        return sqnr(expected, actual)


@pytest.mark.parametrize("name", NARROWABLE)
def test_channels_that_others_repeat_go_without_loss(tmp_path: Path, name: str) -> None:
    model = onnx.load_from_string(with_weights(NARROWABLE[name]))
    tensor = next(each for each in model.graph.initializer if each.name == "w")
    values = onnx.numpy_helper.to_array(tensor)
    tensor.CopyFrom(
        onnx.numpy_helper.from_array(np.concatenate([values[:16], 2 * values[:16]]), "w")
    )
    subject = Subject(tmp_path, model.SerializeToString())
    assert subject.prune(pattern="channels", sparsity=0.45) > 15
    assert weights_of(subject.pruned)["w"].shape == (16, 3, 3, 3)
    assert 0.45 <= subject.report.removed_mac_share <= 0.5


@pytest.mark.parametrize("name", TIED)
def test_tied_channels_go_together(tmp_path: Path, name: str) -> None:
    subject = Subject(tmp_path, with_weights(TIED[name]))
    assert subject.prune(pattern="channels", sparsity=0.5) > 6
    before, after = weights_of(subject.path), weights_of(subject.pruned)
    assert after["w"].size < before["w"].size
    for key, values in before.items():
        assert all(
            new == old or new % 8 == 0
            for old, new in zip(values.shape, after[key].shape, strict=True)
        )
        assert np.count_nonzero(after[key]) == after[key].size


def test_names_choose_the_layers_that_lose_channels(tmp_path: Path) -> None:
    subject = Subject(tmp_path, with_weights(TIED["split"]))
    subject.prune(pattern="channels", sparsity=0.1, prune="u")
    after = weights_of(subject.pruned)
    assert (after["w"].shape[0], after["u"].shape[0]) == (32, 8)


@pytest.mark.parametrize(
    ("middle", "message"),
    [
        ("b = Softmax<axis=1>(a)", "at most 0.0%"),
        ("s = Shape(a) p = ReduceProd(s) n = Cast<to=1>(p) b = Div(a, n)", "depends on the number"),
    ],
)
def test_channels_that_cannot_go_are_refused(tmp_path: Path, middle: str, message: str) -> None:
    graph = (
        f"({IMAGE}, float[5,32,1,1] v) => (float[N,5,6,6] y) {{ {FIRST} {middle} y = Conv(b, v) }}"
    )
    subject = Subject(tmp_path, with_weights(graph))
    with pytest.raises(octet.InvalidInputError, match=message):
        subject.prune(pattern="channels", sparsity=0.3)
    assert not subject.pruned.exists()


LAYERS = {
    "conv": """
        (float[N,8,12] x, float[12,8,3] w) => (float[N,12,6] y) {
        y = Conv<strides=[2], pads=[1,1]>(x, w) }""",
    "grouped": """
        (float[N,8,12] x, float[16,4,5] w, float[16] b) => (float[N,16,8] y) {
        y = Conv<group=2>(x, w, b) }""",
    "transposed": """
        (float[N,8,12] x, float[8,4,6] w) => (float[N,8,28] y) {
        y = ConvTranspose<group=2, strides=[2]>(x, w) }""",
    "normalized": """
        (float[N,8,12] x, float[12,8,3] w, float[12] s, float[12] b, float[12] m, float[12] var)
        => (float[N,12,10] y) {
        a = Conv(x, w) y = BatchNormalization(a, s, b, m, var) }""",
    "matmul": """
        (float[N,5,68] x, float[68,72] w) => (float[N,5,72] y) {
        y = MatMul(x, w) }""",
    "scaled": """
        (float[N,24] x, float[12,24] w) => (float[N,12] y) {
        y = Gemm<transB=1, alpha=2.0>(x, w) }""",
}


@pytest.mark.parametrize("pattern", ["1x1", "4x1", "2:4"])
@pytest.mark.parametrize("name", LAYERS)
def test_compensation_beats_magnitudes(tmp_path: Path, name: str, pattern: str) -> None:
    subject = Subject(tmp_path, with_weights(LAYERS[name]))
    plain = subject.prune(pattern=pattern, sparsity=0.5, prune_method="magnitude")
    assert subject.prune(pattern=pattern, sparsity=0.5) > plain + 1.5
    zeros = weights_of(subject.pruned)["w"] == 0
    assert 0.5 <= zeros.mean() < 0.52
    if name in ("conv", "normalized") and pattern == "4x1":
        assert np.isin(zeros.reshape(3, 4, -1).sum(1), (0, 4)).all()
    if name in ("conv", "normalized") and pattern == "2:4":
        assert (zeros.reshape(12, 2, 4, 3).sum(2) == 2).all()


def test_a_layer_that_matters_little_bears_the_sparsity(tmp_path: Path) -> None:
    """The small factor follows a Tanh, so no weight shows it."""
    graph = """
        (float[N,32] x, float[32,32] u, float[32,32] v) => (float[N,32] y) <float k = {0.01}> {
        a = MatMul(x, u) b = MatMul(x, v) c = Tanh(b) d = Mul(c, k) y = Add(a, d) }"""
    subject = Subject(tmp_path, with_weights(graph))
    subject.prune(sparsity=0.4)
    after = weights_of(subject.pruned)
    assert (after["u"] == 0).mean() == 0
    assert (after["v"] == 0).mean() == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(("pattern", "sparsity"), [("1x1", 0.6), ("channels", 0.3)])
def test_the_example_survives_without_labels(tmp_path: Path, pattern: str, sparsity: float) -> None:
    images, pruned = samples("calibration", 256)["image"], tmp_path / "pruned.onnx"
    report = octet.train(CLASSIFIER, images, pruned, epochs=1, pattern=pattern, sparsity=sparsity)
    test = samples("test", 1000)
    before, after = (
        np.mean(reference(model, {"image": test["image"]})[0].argmax(1) == test["labels"])
        for model in (CLASSIFIER, pruned)
    )
    assert after > before - 0.02
    assert report.speedup > 0
    assert report.outputs[0].sqnr_db > 10
    # What calibration rounds stays pruned.
    int8 = tmp_path / "int8.onnx"
    octet.quantize(pruned, EXAMPLE / "calibration.npz", int8)
    weights = [
        each for each in weights_of(int8).values() if each.ndim > 1 and each.dtype == np.int8
    ]
    zeros = sum(np.sum(each == 0) for each in weights) / sum(each.size for each in weights)
    assert zeros >= sparsity if pattern == "1x1" else report.bytes < 0.9 * report.float_bytes
