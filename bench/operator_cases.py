"""One or more cases for every operator, each at a size that real models have."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray

type Array = NDArray[Any]

FEATURES = (1, 64, 56, 56)  # Of ResNet's first stage.
TOKENS = (1, 256, 768)  # Of BERT.
SCORES = (1, 12, 128, 128)  # Of its attention.
CLASSES = (1, 21, 128, 128)  # Of a segmenter.
INT32, INT64, FLOAT, FLOAT16, UINT8 = 6, 7, 1, 10, 2  # ONNX's type numbers.

_random = np.random.default_rng(0)


@dataclass(frozen=True)
class Weights:
    """An input that is stored in the model."""

    values: Array


@dataclass(frozen=True)
class Case:
    operator: str
    inputs: list[Array | Weights | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    variant: str = ""
    outputs: int = 1
    opset: int = 21

    @property
    def name(self) -> str:
        return f"{self.operator}:{self.variant}" if self.variant else self.operator


def floats(*shape: int, low: float = -3, high: float = 3) -> Array:
    return np.asarray(_random.uniform(low, high, shape), np.float32)


def positive(*shape: int) -> Array:
    return floats(*shape, low=0.5, high=2)


def integers(*shape: int, below: int = 100, dtype: DTypeLike = np.int64) -> Array:
    return _random.integers(0, below, shape).astype(dtype)


def levels(*shape: int) -> Array:
    return integers(*shape, below=256, dtype=np.uint8)


def flags(*shape: int) -> Array:
    return _random.random(shape) < 0.5


def weights(*shape: int) -> Weights:
    return Weights(floats(*shape, low=-0.1, high=0.1))


def signed_weights(*shape: int) -> Weights:
    """Of 7 bits, with which ONNX Runtime's sums cannot saturate."""
    return Weights((integers(*shape, below=127) - 63).astype(np.int8))


def fixed(values: ArrayLike, dtype: DTypeLike = np.int64) -> Weights:
    return Weights(np.array(values, dtype))


def real(values: ArrayLike) -> Weights:
    return fixed(values, np.float32)


def boxes(count: int, extent: float) -> Array:
    corners = floats(count, 2, low=0, high=0.7 * extent)
    return np.hstack([corners, corners + floats(count, 2, low=2, high=0.3 * extent)])


def elementwise() -> Iterator[Case]:
    x, y = floats(*FEATURES), floats(*FEATURES)
    names = (
        "Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity "
        "IsInf IsNaN LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus "
        "Softsign Tan Tanh ThresholdedRelu Dropout"
    )
    for name in names.split():
        yield Case(name, [x])
    yield Case("Gelu", [x], {"approximate": "tanh"}, "tanh")
    yield Case("Swish", [x], opset=24)
    yield Case("Expm1", [x], opset=29)
    yield Case("Log1p", [positive(*FEATURES)], opset=29)
    yield Case("GeGLU", [x, y], opset=29)
    yield Case("SwiGLU", [x, y], opset=28)
    for name in ("Acos", "Asin", "Atanh"):
        yield Case(name, [x / 4])
    for name in ("Acosh", "Log", "Reciprocal", "Sqrt"):
        yield Case(name, [positive(*FEATURES) + 1])
    yield Case("Clip", [x, real(0), real(2)])
    names = "Add Sub Mul Div Max Min Equal Less LessOrEqual Greater GreaterOrEqual Sum Mean"
    for name in names.split():
        yield Case(name, [x, y])
    yield Case("Sum", [x, y, x + y], variant="three")
    yield Case("Add", [x, floats(64, 1, 1)], variant="channels")
    yield Case("Mul", [floats(*TOKENS), floats(768)], variant="columns")
    yield Case("Max", [x, real(0.5)], variant="scalar")
    yield Case("Less", [floats(*TOKENS), real(0.5)], variant="scalar")
    yield Case("PRelu", [x, weights(64, 1, 1)])
    yield Case("Pow", [positive(*FEATURES), y])
    for exponent in (2, 0.5):
        yield Case("Pow", [positive(*FEATURES), real(exponent)], variant=str(exponent))
    yield Case("Mod", [x, positive(*FEATURES)], {"fmod": 1}, "float")
    for dtype in (np.int32, np.int64):
        a, b = integers(*TOKENS, dtype=dtype), integers(*TOKENS, dtype=dtype) + 1
        for name in ("Add", "Mul", "Div", "Mod", "Equal", "Max"):
            yield Case(name, [a, b], variant=a.dtype.name)
        yield Case("Neg", [a], variant=a.dtype.name)
    a, b = integers(*TOKENS, dtype=np.int32), integers(*TOKENS, dtype=np.int32)
    for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
        yield Case(name, [a, b])
    yield Case("BitwiseNot", [a])
    yield Case("BitShift", [a.astype(np.uint32), fixed(3, np.uint32)], {"direction": "LEFT"})
    for name in ("And", "Or", "Xor"):
        yield Case(name, [flags(*SCORES), flags(*SCORES)])
    yield Case("Not", [flags(*SCORES)])
    yield Case("Where", [flags(*SCORES), floats(*SCORES), floats(*SCORES)])
    yield Case("Where", [flags(1, 1, 128, 128), floats(*SCORES), real(-1e4)], variant="mask")


def conversions() -> Iterator[Case]:
    x, scale, zero = floats(*FEATURES), real(0.03), fixed(128, np.uint8)
    yield Case("Cast", [levels(1, 3, 224, 224)], {"to": FLOAT}, "uint8")
    yield Case("Cast", [integers(*FEATURES, dtype=np.int32)], {"to": FLOAT}, "int32")
    yield Case("Cast", [flags(*SCORES)], {"to": FLOAT}, "bool")
    yield Case("Cast", [x], {"to": INT64}, "to_int64")
    yield Case("Cast", [x], {"to": INT32}, "to_int32")
    yield Case("Cast", [x], {"to": FLOAT16}, "to_float16")
    yield Case("Cast", [x.astype(np.float16)], {"to": FLOAT}, "float16")
    yield Case("CastLike", [integers(*FEATURES), real(0)])
    yield Case("BitCast", [x], {"to": INT32}, opset=26)
    yield Case("QuantizeLinear", [x, scale, zero])
    yield Case("QuantizeLinear", [x, np.array(0.03, np.float32), zero], variant="given_scale")
    yield Case("DequantizeLinear", [levels(*FEATURES), scale, zero])
    yield Case("DynamicQuantizeLinear", [x], outputs=3)


def reductions() -> Iterator[Case]:
    tokens, image = floats(*TOKENS), floats(*CLASSES)
    names = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
    for name in names.split():
        operand = floats(*TOKENS, low=0.9, high=1.1)
        yield Case(f"Reduce{name}", [operand, fixed([-1])])
    for name in ("ReduceMax", "ReduceMean", "ReduceSum"):
        yield Case(name, [image, fixed([1])], variant="channels")
        yield Case(name, [floats(*FEATURES), fixed([2, 3])], variant="pixels")
    yield Case("ReduceSum", [tokens], variant="all")
    for name in ("ArgMax", "ArgMin"):
        yield Case(name, [floats(1, 16, 32000)], {"axis": -1})
    yield Case("ArgMax", [image], {"axis": 1}, "channels")
    yield Case("ArgMax", [floats(1, 8400, 80)], {"axis": -1}, "short")
    yield Case("TopK", [floats(1, 8400 * 80), fixed([300])], outputs=2)
    yield Case("TopK", [floats(64, 1000), fixed([5])], variant="rows", outputs=2)
    yield Case("TopK", [floats(1, 8400), fixed([8400])], variant="sort", outputs=2)
    yield Case("TopK", [floats(1024, 64), fixed([2])], variant="experts", outputs=2)
    yield Case("TopK", [image, fixed([1])], {"axis": 1}, "channels", outputs=2)
    yield Case("CumSum", [tokens, fixed(-1)])
    yield Case("CumSum", [tokens, fixed(1)], variant="columns")
    yield Case("CumSum", [integers(64, 512), fixed(1)], variant="int64")
    yield Case("CumProd", [floats(*TOKENS, low=0.9, high=1.1), fixed(-1)], opset=26)
    yield Case("LogCumSumExp", [tokens], {"axis": -1}, opset=29)
    for name in ("Softmax", "LogSoftmax", "Hardmax"):
        yield Case(name, [floats(*SCORES)])
    for name in ("Softmax", "LogSoftmax"):
        yield Case(name, [image], {"axis": 1}, "channels")
    labels = integers(1, 128, 128, below=21)
    yield Case("NegativeLogLikelihoodLoss", [image, labels])
    yield Case("SoftmaxCrossEntropyLoss", [floats(128, 1000), integers(128, below=1000)])


def normalizations() -> Iterator[Case]:
    x, tokens, per_channel = floats(*FEATURES), floats(*TOKENS), [weights(64), weights(64)]
    yield Case("BatchNormalization", [x, *per_channel, weights(64), Weights(positive(64))])
    yield Case("InstanceNormalization", [x, *per_channel])
    yield Case("GroupNormalization", [x, *per_channel], {"num_groups": 32})
    yield Case("LayerNormalization", [tokens, weights(768), weights(768)])
    yield Case("RMSNormalization", [tokens, weights(768)], opset=23)
    yield Case("LpNormalization", [tokens])
    yield Case("MeanVarianceNormalization", [x], {"axes": [0, 2, 3]})
    yield Case("LRN", [x], {"size": 5})


def moves() -> Iterator[Case]:
    x, tokens = floats(*FEATURES), floats(*TOKENS)
    yield Case("Reshape", [tokens, fixed([1, 256, 12, 64])])
    yield Case("Flatten", [x])
    yield Case("Squeeze", [x, fixed([0])])
    yield Case("Unsqueeze", [x, fixed([0])])
    yield Case("Shape", [x])
    yield Case("Size", [x])
    yield Case("Transpose", [x], {"perm": [0, 2, 3, 1]})
    yield Case("Transpose", [floats(1, 256, 12, 64)], {"perm": [0, 2, 1, 3]}, "heads")
    yield Case("Transpose", [levels(1, 224, 224, 3)], {"perm": [0, 3, 1, 2]}, "image")
    yield Case("Concat", [x, x + 1], {"axis": 1})
    yield Case("Concat", [floats(1, 8400, 4), floats(1, 8400, 1)], {"axis": 2}, "narrow")
    yield Case("Split", [tokens], {"axis": 2, "num_outputs": 3}, outputs=3)
    yield Case("Slice", [tokens, fixed([0]), fixed([384]), fixed([2])])
    steps = [fixed([0, 1]), fixed([56, 56]), fixed([2, 3]), fixed([2, 2])]
    yield Case("Slice", [x, *steps], variant="steps")
    yield Case("Expand", [floats(1, 1, 128, 128), fixed(SCORES)])
    yield Case("Tile", [floats(1, 64, 768), fixed([1, 4, 1])])
    for mode in ("constant", "reflect", "edge"):
        yield Case("Pad", [x, fixed([0, 0, 1, 1] * 2)], {"mode": mode}, mode)
    yield Case("Pad", [floats(1, 48000), fixed([0, 256] * 2)], {"mode": "reflect"}, "audio")
    yield Case("CenterCropPad", [floats(256, 341, 3), fixed([224, 224, 3])])
    yield Case("DepthToSpace", [x], {"blocksize": 2})
    yield Case("SpaceToDepth", [x], {"blocksize": 2})
    yield Case("Trilu", [floats(*SCORES)])
    yield Case("ReverseSequence", [floats(128, 8, 256), integers(8, below=128) + 1])
    yield Case("Col2Im", [floats(1, 32 * 9, 54 * 54), fixed([56, 56]), fixed([3, 3])])


def indexing() -> Iterator[Case]:
    tokens, rows = floats(*TOKENS), _random.permutation(256)[:128]
    columns = _random.permuted(np.broadcast_to(np.arange(768), TOKENS), axis=-1)
    yield Case("Gather", [weights(8000, 768), integers(1, 256, below=8000)])
    yield Case("Gather", [tokens, integers(384, below=768)], {"axis": 2}, "columns")
    yield Case("GatherElements", [tokens, columns], {"axis": 2})
    yield Case("GatherElements", [tokens, integers(*TOKENS, below=256)], {"axis": 1}, "rows")
    yield Case("GatherND", [tokens[0], rows[:, None]])
    yield Case("GatherND", [floats(256, 256), integers(50000, 2, below=256)], variant="points")
    yield Case("ScatterElements", [tokens, columns, tokens + 1], {"axis": 2})
    sums = {"axis": 1, "reduction": "add"}
    yield Case("ScatterElements", [tokens, integers(*TOKENS, below=256), tokens + 1], sums, "add")
    yield Case("ScatterND", [tokens[0], rows[:, None], floats(128, 768)])
    cache = [floats(1, 8, 512, 64), floats(1, 8, 1, 64), np.array([100])]
    yield Case("TensorScatter", [*cache], opset=24)
    yield Case("Compress", [floats(8400, 84), flags(8400)], {"axis": 0})
    yield Case("NonZero", [flags(256, 256)])
    yield Case("Unique", [integers(20000, below=2000)], outputs=4)
    yield Case("OneHot", [integers(256, below=1000), fixed(1000), real([0, 1])])
    grams = {
        "mode": "TF",
        "min_gram_length": 1,
        "max_gram_length": 2,
        "max_skip_count": 0,
        "ngram_counts": [0, 1000],
        "ngram_indexes": list(range(1500)),
        "pool_int64s": [*range(1000), *range(1000)],
    }
    yield Case("TfIdfVectorizer", [integers(32, 256, below=1000)], grams)


def generators() -> Iterator[Case]:
    """Their sizes are inputs, or else the result would be a constant."""
    x = floats(*TOKENS, low=0, high=1)
    yield Case("ConstantOfShape", [np.array(SCORES)])
    yield Case("Range", [np.array(0), np.array(50000), np.array(1)])
    yield Case("EyeLike", [floats(512, 512)])
    for name in ("BlackmanWindow", "HammingWindow", "HannWindow"):
        yield Case(name, [np.array(2048)])
    yield Case("MelWeightMatrix", [np.array(80), fixed(1024), fixed(16000), real(0), real(8000)])
    for name in ("RandomNormal", "RandomUniform"):
        yield Case(name, [], {"shape": TOKENS})
        yield Case(f"{name}Like", [x])
    yield Case("Bernoulli", [x])
    yield Case("Multinomial", [floats(8, 32000)])


def signals() -> Iterator[Case]:
    for length in (512, 400, 20):
        window = Weights(np.hanning(length).astype(np.float32))
        inputs = (floats(1, 16000, 1), fixed(length // 4), window, fixed(length))
        yield Case("STFT", [*inputs], variant=str(length))
    yield Case("DFT", [floats(128, 512, 1)], {"onesided": 1})
    yield Case("DFT", [floats(128, 512, 2)], {"inverse": 1}, "inverse")
    yield Case("DFT", [floats(16, 1009, 2)], variant="prime")


def images() -> Iterator[Case]:
    x, small, window = floats(*FEATURES), floats(1, 64, 28, 28), {"kernel_shape": [3, 3]}
    halving = window | {"strides": [2, 2], "pads": [1] * 4}
    for name in ("MaxPool", "AveragePool", "LpPool"):
        yield Case(name, [x], halving)
        yield Case(f"Global{name}", [floats(1, 512, 14, 14)])
    cube = {"kernel_shape": [2] * 3, "strides": [2] * 3}
    for name in ("MaxPool", "AveragePool"):
        yield Case(name, [floats(1, 16, 16, 32, 32)], cube, "3d")
    pairs = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield Case("MaxPool", [x], pairs, "indices", outputs=2)
    yield Case("MaxUnpool", [small, np.arange(small.size).reshape(small.shape) * 4], pairs)
    for mode in ("nearest", "linear", "cubic"):
        yield Case("Resize", [small, None, real([1, 1, 2, 2])], {"mode": mode}, mode)
    photo = [floats(1, 3, 480, 640), None, None, fixed([1, 3, 224, 224])]
    yield Case("Resize", [*photo], {"mode": "linear", "antialias": 1}, "antialias")
    for mode in ("nearest", "linear"):
        audio = [floats(1, 64, 1000), None, real([1, 1, 4])]
        yield Case("Resize", [*audio], {"mode": mode}, f"{mode}_1d")
    volume = [floats(1, 8, 16, 16, 16), None, real([1, 1, 2, 2, 2])]
    yield Case("Resize", [*volume], {"mode": "linear"}, "linear_3d")
    grid = floats(1, 56, 56, 2, low=-1.05, high=1.05)
    for mode in ("linear", "nearest", "cubic"):
        yield Case("GridSample", [x, grid], {"mode": mode}, mode)
    warp = floats(1, 256, 256, 2, low=-1, high=1)
    yield Case("GridSample", [floats(1, 3, 256, 256), warp], variant="image")
    points = floats(8, 300, 4, 2, low=-1, high=1)
    yield Case("GridSample", [floats(8, 32, 40, 40), points], variant="attention")
    yield Case("AffineGrid", [floats(1, 2, 3), fixed([1, 3, 256, 256])])
    bins = {"output_height": 7, "output_width": 7, "sampling_ratio": 2}
    yield Case("RoiAlign", [x, boxes(100, 56), np.zeros(100, np.int64)], bins)
    regions = np.hstack([np.zeros((100, 1), np.float32), boxes(100, 56)])
    yield Case("MaxRoiPool", [x, regions], {"pooled_shape": [7, 7]})
    candidates = [boxes(8400, 640)[None], floats(1, 80, 8400, low=0, high=1) ** 100]
    yield Case("NonMaxSuppression", [*candidates, fixed([100]), real([0.5]), real([0.25])])
    yield Case(
        "NonMaxSuppression",
        [candidates[0], candidates[1][:, :1], fixed([100]), real([0.5])],
        variant="no_threshold",
    )


def layers() -> Iterator[Case]:
    x, tokens, same = floats(1, 64, 28, 28), floats(128, 384), {"pads": [1] * 4}
    yield Case("Conv", [x, weights(64, 64, 3, 3), weights(64)], same)
    yield Case("Conv", [floats(*FEATURES), weights(64, 1, 3, 3)], same | {"group": 64}, "depthwise")
    yield Case("Conv", [floats(1, 64, 1000), weights(64, 64, 7)], {"dilations": [3]}, "1d")
    yield Case("Conv", [floats(1, 16, 8, 28, 28), weights(16, 16, 3, 3, 3)], variant="3d")
    doubling = same | {"strides": [2, 2]}
    yield Case("ConvTranspose", [x, weights(64, 32, 4, 4)], doubling)
    yield Case("ConvTranspose", [x, weights(64, 1, 4, 4)], doubling | {"group": 64}, "depthwise")
    yield Case("ConvTranspose", [floats(1, 128, 200), weights(128, 64, 16)], {"strides": [8]}, "1d")
    yield Case("DeformConv", [x, weights(64, 64, 3, 3), floats(1, 18, 28, 28)], same, opset=22)
    yield Case("MatMul", [tokens, weights(384, 384)])
    yield Case("MatMul", [floats(12, 128, 64), floats(12, 64, 128)], variant="batched")
    yield Case("Gemm", [floats(1, 2048), weights(1000, 2048), weights(1000)], {"transB": 1})
    heads = [floats(1, 12, 128, 64) for _ in range(3)]
    yield Case("Einsum", [*heads[:2]], {"equation": "bhid,bhjd->bhij"})
    yield Case("Det", [floats(1024, 3, 3)])
    yield Case("Attention", [*heads], {"is_causal": 1}, opset=23)
    yield Case("Attention", [*heads], {"softcap": 30.0}, "softcap", opset=23)
    grouped = [heads[0], floats(1, 4, 128, 64), floats(1, 4, 128, 64)]
    yield Case("Attention", [*grouped], variant="grouped", opset=23)
    step = [floats(1, 12, 1, 64) for _ in range(3)]
    yield Case("Attention", [*step, None, *heads[:2]], variant="cache", outputs=3, opset=23)
    angles = (weights(512, 32), weights(512, 32), np.arange(128)[None])
    yield Case("RotaryEmbedding", [heads[0], *angles], opset=23)
    for name, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        matrices = [weights(1, gates * 128, 128), weights(1, gates * 128, 128)]
        yield Case(name, [floats(100, 1, 128), *matrices], {"hidden_size": 128})


def integer_layers() -> Iterator[Case]:
    x, rows, same = levels(1, 64, 28, 28), levels(128, 384), {"pads": [1] * 4}
    scale, zero, given_zero = real(0.01), fixed(120, np.uint8), np.array(120, np.uint8)
    filters = Weights(levels(64, 64, 3, 3))
    yield Case("ConvInteger", [x, filters, given_zero, zero], same)
    yield Case(
        "ConvInteger",
        [x, Weights(levels(64, 1, 3, 3)), given_zero, zero],
        same | {"group": 64},
        "depthwise",
    )
    yield Case("MatMulInteger", [rows, signed_weights(384, 384), given_zero])
    batches = [levels(12, 128, 64), levels(12, 64, 128), given_zero, given_zero]
    yield Case("MatMulInteger", [*batches], variant="batched")
    rest = [scale, fixed(0, np.int8), real(0.2), zero]
    yield Case("QLinearConv", [x, scale, zero, signed_weights(64, 64, 3, 3), *rest], same)
    yield Case("QLinearMatMul", [rows, scale, zero, signed_weights(384, 384), *rest])


def control_flow() -> Iterator[Case]:
    graph, state = onnx.parser.parse_graph, floats(64, 256)
    branch = "{0} () => (float[64,256] {0}_y) {{ {0}_y = {0}(x1) }}"
    branches = {
        "then_branch": graph(branch.format("Relu")),
        "else_branch": graph(branch.format("Neg")),
    }
    yield Case("If", [np.array(True), state], branches)
    body = """body (int64 i, bool go, float[64,256] h) => (bool on, float[64,256] next) {
        on = Identity(go) next = Tanh(h) }"""
    yield Case("Loop", [np.array(50), fixed(True, np.bool_), state], {"body": graph(body)})
    body = """body (float[64,256] h, float[64,256] x) => (float[64,256] next, float[64,256] y) {
        next = Add(h, x) y = Tanh(next) }"""
    scan = {"body": graph(body), "num_scan_inputs": 1}
    yield Case("Scan", [state, floats(50, 64, 256)], scan, outputs=2)


def all_cases() -> list[Case]:
    families = (elementwise, conversions, reductions, normalizations, moves, indexing, generators)
    others = (signals, images, layers, integer_layers, control_flow)
    return [case for family in (*families, *others) for case in family()]
