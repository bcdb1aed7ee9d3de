"""Writes recorded/*.onnx: small models, with inputs and with what another runtime makes of them.

    bench/python tests/conformance/record_cases.py

The initializers "input:NAME" and "output:NAME", which no node reads, hold the values. They come
from ONNX Runtime, and for float64, which it mostly lacks, from ONNX's reference or PyTorch.
An input whose name starts with a capital becomes a weight; one that starts with P is positive.
"int32[2] n = {4, 5}" gives an input its values.
"""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch.nn import functional

type Case = tuple[str, str, str]  # Its name, inputs and nodes. The outputs are named y, y2, ...

HEADER = '<ir_version: 10, opset_import: ["": {}, "com.microsoft": 1, "ai.onnx.ml": 3]>'
DYNAMIC_EXTENT = 3
LEVELS = {"int4": (-8, 8), "uint4": (0, 16), "int8": (-128, 128), "uint8": (0, 256)}
HEADS = "float[1,2,3,4] q, float[1,2,5,4] k, float[1,2,5,4] v"


def const(name: str, value: int | list[int] | list[float]) -> str:
    kind = "int" if isinstance(value, int) else "ints" if isinstance(value[0], int) else "floats"
    return f" {name} = Constant<value_{kind} = {value}>() "


def changed_meanings() -> Iterator[Case]:
    corners = 'coordinate_transformation_mode = "align_corners"'
    for mode in ("nearest", "linear", "cubic"):
        for name, scales in (("down", [1.0, 1.0, 0.5, 0.6]), ("up", [1.0, 1.0, 1.5, 1.3])):
            nodes = const("s", scales) + f'y = Resize<mode = "{mode}", {corners}>(x, , s)'
            yield f"resize_corners_{mode}_{name}", "float[1,2,7,9] x", nodes
    yield (
        "attention_cap_and_mask",
        f"{HEADS}, float[3,5] m",
        "y = Attention<softcap = 0.5>(q, k, v, m)",
    )
    yield (
        "attention_cap_and_flags",
        f"{HEADS}, bool[3,5] m",
        "y = Attention<softcap = 0.5>(q, k, v, m)",
    )
    nodes = const("s", [1.0, 1.0, 1.1, 1.1]) + 'y = Resize<mode = "linear">(x, , s)'
    yield "resize_to_the_same_size", "float[1,2,7,9] x", nodes
    for stage in range(4):
        nodes = f"y, , , y2 = Attention<softcap = 0.5, qk_matmul_output_mode = {stage}>(q, k, v, m)"
        yield f"attention_stage_{stage}", f"{HEADS}, float[3,5] m", nodes
    pairs = "<kernel_shape = [2, 2], strides = [2, 2]>"
    nodes = f"p, i = MaxPool{pairs}(x) s = Shape(x) y = MaxUnpool{pairs}(p, i, s)"
    yield "unpool_odd_size", "float[2,2,5,7] x", nodes
    nodes = const("step", 3) + const("n", 10) + "y = STFT(x, step, W, n)"
    yield "stft_without_last_axis", "float[N,32] x, float[10] W", nodes


def fused() -> Iterator[Case]:
    operands = "float[1,2,4,4] x, float[3,2,1,1] W, float[3] B"
    for activation, parameters in (
        ("Relu", ""),
        ("Tanh", ""),
        ("Sigmoid", ""),
        ("LeakyRelu", ", activation_params = [0.2]"),
        ("Clip", ", activation_params = [-0.3, 0.4]"),
        ("HardSigmoid", ", activation_params = [0.3, 0.4]"),
    ):
        nodes = f'y = com.microsoft.FusedConv<activation = "{activation}"{parameters}>(x, W, B)'
        yield f"fused_conv_{activation.lower()}", operands, nodes
    nodes = 'y = com.microsoft.FusedConv<activation = "Relu">(x, W, B, z)'
    yield "fused_conv_residual", f"{operands}, float[1,3,4,4] z", nodes
    for activation, parameters in (
        ("Softplus", "alpha = 0.5"),
        ("LeakyRelu", "activation_alpha = 0.3"),
        ("HardSigmoid", "activation_alpha = 0.3, activation_beta = 0.4, beta = 2.0"),
        ("Selu", "activation_alpha = 1.5, activation_gamma = 0.7"),
    ):
        attributes = f'activation = "{activation}", transB = 1, {parameters}'
        nodes = f"y = com.microsoft.FusedGemm<{attributes}>(x, W, B)"
        yield f"fused_gemm_{activation.lower()}", "float[N,4] x, float[5,4] W, float[5] B", nodes
    for name, attributes in (
        ("scaled", "alpha = 0.25, transB = 1"),
        ("first", "transA = 1"),
        ("batches", "transBatchA = 1, transBatchB = 1, transB = 1"),
    ):
        nodes = f"y = com.microsoft.FusedMatMul<{attributes}>(a, b)"
        yield f"fused_matmul_{name}", "float[N,2,3,3] a, float[N,2,3,3] b", nodes
    nodes = "y = com.microsoft.FusedMatMul<transB = 1>(x, W)"
    yield "fused_matmul_weights", "float[N,2,4] x, float[5,4] W", nodes
    nodes = "y = SimplifiedLayerNormalization<axis = -1, epsilon = 0.01, stash_type = 1>(x, G)"
    yield "simplified_norm", "float[N,2,4] x, float[4] G", nodes
    operands = "float[1,2,4] x, float[1,2,4] skip, float[4] G, float[4] B, float[4] C"
    nodes = "y, , , y2 = com.microsoft.SkipLayerNormalization(x, skip, G, B, C)"
    yield "skip_norm", operands, nodes
    nodes = "y = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 0.01>(x, skip, G, C)"
    yield "skip_simplified_norm", operands, nodes


def blocked() -> Iterator[Case]:
    for name, bits, depth, more, inputs in (
        ("plain", 4, 32, "", ""),
        ("ragged", 4, 37, ", uint8[10] Z, float[5] B", ", Z, , B"),
        ("bytes", 8, 37, ", uint8[5,3] Z", ", Z"),
        ("fractions", 4, 37, ", float[15] Z", ", Z"),
    ):
        groups = -(-depth // 16)
        operands = f"float[N,2,{depth}] x, uint8[5,{groups},{2 * bits}] W, float[{5 * groups}] S"
        attributes = f"K = {depth}, N = 5, bits = {bits}, block_size = 16"
        nodes = f"y = com.microsoft.MatMulNBits<{attributes}>(x, W, S{inputs})"
        yield f"blocked_nbits_{name}", operands + more, nodes
    gather = "y = com.microsoft.GatherBlockQuantized"
    for name, operands, call in (
        ("int4", "int4[5,131] W, float[5,2] S", "(W, i, S)"),
        ("uint4", "uint4[5,37] W, float[5,3] S", "<block_size = 16>(W, i, S)"),
        ("shifted", "int4[5,37] W, float[5,3] S, int4[5,3] Z", "<block_size = 16>(W, i, S, Z)"),
        ("packed", "uint8[5,24] W, float[5,3] S", "<block_size = 16>(W, i, S)"),
        ("pairs", "uint8[5,24] W, float[5,3] S, uint8[5,2] Z", "<block_size = 16>(W, i, S, Z)"),
        ("bytes", "uint8[5,40] W, float[5,3] S", "<block_size = 16, bits = 8>(W, i, S)"),
    ):
        yield f"blocked_gather_{name}", f"int64[N,2] i, {operands}", gather + call
    for bits in (4, 8):
        nodes = f"""{const("flat", [5, 4 * bits])} t = Reshape(W, flat)
            y2 = com.microsoft.GatherBlockQuantized<bits = {bits}, block_size = 16>(t, i, S)
            y = com.microsoft.MatMulNBits<K = 32, N = 5, bits = {bits}, block_size = 16>(
                y2, W, S)"""
        yield f"blocked_tied_{bits}", f"int64[N,2] i, uint8[5,2,{2 * bits}] W, float[5,2] S", nodes
    down = "w = DequantizeLinear<axis = 0, block_size = 16>"
    across = "w = DequantizeLinear<axis = 1, block_size = 16>"
    product = " y = MatMul(x, w)"
    for name, operands, nodes in (
        ("int4", "int4[37,5] W, float[3,5] S", f"{down}(W, S) {product}"),
        ("uint4", "uint4[37,5] W, float[3,5] S, uint4[3,5] Z", f"{down}(W, S, Z) {product}"),
        ("int8", "int8[37,5] W, float[3,5] S, int8[3,5] Z", f"{down}(W, S, Z) {product}"),
        ("halves", "uint4[37,5] W, float16[3,5] S", f"s = Cast<to = 1>(S) {down}(W, s) {product}"),
        ("columns", "int4[37,5] W, float[5] S", f"w = DequantizeLinear(W, S) {product}"),
        ("whole", "int4[37,5] W, float S, int4 Z", f"w = DequantizeLinear(W, S, Z) {product}"),
        ("other_axis", "int4[37,20] W, float[37,2] S", f"{across}(W, S) {product}"),
        (
            "transposed",
            "int4[5,37] W, float[5,3] S",
            f"{across}(W, S) t = Transpose(w) y = MatMul(x, t)",
        ),
        (
            "gemm",
            "int4[5,37] W, float[5,3] S, float[5] B",
            f"{across}(W, S) y = Gemm<transB = 1>(x, w, B)",
        ),
    ):
        yield f"blocked_standard_{name}", f"float[N,37] x, {operands}", nodes
    nodes = f"{across}(W, S) y = Gather(w, i)"
    yield "blocked_standard_gather", "int32[N] i, int4[5,37] W, float[5,3] S", nodes
    nodes = "s = Constant<value_float = 0.05>() q = QuantizeLinear(x, s, Z)"
    yield "nibble_activations", "float[N,7] x, int4 Z", f"{nodes} y = DequantizeLinear(q, s, Z)"


def transformers() -> Iterator[Case]:
    x = "float[2,3,8] x, float[8,24] W, float[24] B"
    padded = "int32[2,3] m = {1, 1, 0, 0, 0, 0}"
    for name, attributes, more, inputs in (
        ("plain", ", scale = 0.7", "", ""),
        ("lengths", "", ", int32[2] m = {2, 3}", ", m"),
        ("bounds", "", ", int32[4] m = {2, 3, 0, 1}", ", m"),
        ("padding", ", mask_filter_value = -3.0", f", {padded}", ", m"),
        ("pairs", "", ", int32[2,3,3] m, float[1,2,3,3] b", ", m, , b"),
        ("sizes", ", qkv_hidden_sizes = [6, 6, 12]", "", ""),
        ("causal", ", unidirectional = 1, mask_filter_value = -3.0", f", {padded}", ", m"),
    ):
        nodes = f"y = com.microsoft.Attention<num_heads = 2{attributes}>(x, W, B{inputs})"
        yield f"vendor_attention_{name}", x + more, nodes
    nodes = "y, y2 = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(x, W, B, m, past)"
    yield "vendor_attention_past", f"{x}, int32[2] m = {{6, 7}}, float[2,2,2,4,4] past", nodes
    nodes = f"""q, s, z = DynamicQuantizeLinear(x) {const("c", [0.01])} t = Mul(P, c)
        y = com.microsoft.QAttention<num_heads = 2>(q, W, B, s, t, m, z, Z)"""
    operands = "float[2,3,8] x, uint8[8,24] W, float[24] B, float[24] P, uint8[24] Z"
    yield "vendor_attention_quantized", f"{operands}, int32[2] m = {{2, 3}}", nodes

    call = "com.microsoft.MultiHeadAttention<num_heads = 2"
    qkv = "float[2,3,8] q, float[2,3,8] k, float[2,3,8] v"
    past = "float[2,2,4,4] pk, float[2,2,4,4] pv"
    nodes = f"y = {call}, mask_filter_value = -3.0>(q, k, v, B, m, b)"
    yield "multi_head_masked", f"{qkv}, float[24] B, {padded}, float[2,1,3,3] b", nodes
    nodes = f"y = {call}>(q, k, v, B, m)"
    operands = "float[2,3,8] q, float[2,5,8] k, float[2,5,4] v, float[20] B, int32[2] m = {4, 2}"
    yield "multi_head_cross", operands, nodes
    nodes = f"y, y2, y3 = {call}, unidirectional = 1>(q, k, v, , , , pk, pv)"
    yield "multi_head_past", f"{qkv}, {past}", nodes
    yield "multi_head_ready", f"float[2,3,8] q, {past}, float[24] B", f"y = {call}>(q, pk, pv, B)"

    call = "y, y2, y3 = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2"
    tables = "float[9,8] C, float[9,8] S"
    for name, batch, tokens, before, attributes, inputs in (
        ("prompt", 2, 3, 0, ", do_rotary = 1", ", C, S"),
        ("token", 2, 1, 4, ", do_rotary = 1, rotary_interleaved = 1, scale = 0.4", ", C, S"),
        ("window", 1, 3, 4, ", local_window_size = 3, softcap = 0.5", ""),
        ("positions", 1, 2, 3, ", do_rotary = 1", ", C, S, i, b"),
    ):
        total = before + tokens
        last = ", ".join([str(total - 1)] * batch)
        rest = f"int32[{batch}] n = {{{last}}}, int32 t = {{{total}}}, {tables}"
        rest += f", int64[{batch},{tokens}] i, float[1,4,{tokens},{total}] b" * ("b" in inputs)
        if before > 0:
            rest += f", float[{batch},2,{before},16] pk, float[{batch},2,{before},16] pv"
        later = f"{'pk, pv' if before > 0 else ' , '}, n, t{inputs})"
        q, k = f"float[{batch},{tokens},64]", f"float[{batch},{tokens},32]"
        nodes = f"{call}{attributes}>(q, k, v, {later}"
        yield f"group_query_{name}", f"{q} q, {k} k, {k} v, {rest}", nodes
        if name == "token":
            nodes = f"{call}{attributes}>(q, , , {later}"
            yield "group_query_packed", f"float[2,1,128] q, {rest}", nodes

    for name, attributes, operands in (
        ("offset", "", "float[2,3,16] x, int64[1] i = {2}"),
        ("any_width", "<interleaved = 1>", "float[2,3,N,8] x, int64[2,3] i"),
        ("part", "<num_heads = 2, rotary_embedding_dim = 8>", "float[2,3,24] x, int64[2,3] i"),
    ):
        nodes = f"y = com.microsoft.RotaryEmbedding{attributes}(x, i, C, S)"
        yield f"vendor_rotary_{name}", f"{operands}, float[9,4] C, float[9,4] S", nodes
    nodes = "z = Concat<axis = 2>(x, x, x, x) y = com.microsoft.RotaryEmbedding(z, i, C, S)"
    operands = "float[2,3,N] x, int64[2,3] i, float[9,2] C, float[9,2] S"
    yield "vendor_rotary_unknown_heads", operands, nodes

    ids = "int32[2,3] i, int32[2,3] j"
    tables = "{0}[4,6] W, {0}[5,6] T, {0}[4,6] S, {0}[6] G, {0}[6] B"
    call = "com.microsoft.EmbedLayerNormalization"
    nodes = f"y, y2, y3 = {call}(i, j, W, T, S, G, B, m)"
    yield "embedding", f"{ids}, {tables.format('float')}, {padded}", nodes
    nodes = f"y, y2 = {call}<epsilon = 0.1>(i, , W, T, , G, B, , j)"
    yield "embedding_at_positions", f"{ids}, {tables.format('float')}", nodes
    nodes = """s = Constant<value_float = 0.01>() y, y2 = com.microsoft.QEmbedLayerNormalization(
        i, j, W, T, S, G, B, m, P, s, P2, s, s, Z, Z2, Z, Z2, Z)"""
    operands = f"{ids}, {tables.format('uint8')}, {padded}, float P, float P2, uint8 Z, uint8 Z2"
    yield "embedding_quantized", operands, nodes


def scikit_learn() -> Iterator[Case]:
    scaler = "y = ai.onnx.ml.Scaler<offset = [1.0, -2.0, 0.5], scale = [2.0, 0.1, -3.0]>(x)"
    yield "scaler", "float[N,3] x", scaler
    yield "scaler_integers", "int64[N,3] x", scaler
    far = "far = Constant<value = double {1e8}>() z = Add(x, far)"
    yield (
        "scaler_doubles",
        "double[N,3] x",
        far + " y = ai.onnx.ml.Scaler<offset = [1e8], scale = [2.0]>(z)",
    )
    for norm in ("MAX", "L1", "L2"):
        nodes = f"""zeros = Sub(x, x) a = Abs(x) negative = Neg(a)
            z = Concat<axis = 0>(x, zeros, negative)
            y = ai.onnx.ml.Normalizer<norm = "{norm}">(z)"""
        yield f"normalizer_{norm.lower()}", "float[N,4] x", nodes
    nodes = "y = ai.onnx.ml.ArrayFeatureExtractor(x, i)"
    yield "extractor_labels", "int32[4] x, int64[N,1] i", nodes
    yield "extractor_columns", "float[N,2,4] x, int64[2] i", nodes
    yield "binarizer", "float[N,4] x", "y = ai.onnx.ml.Binarizer<threshold = 0.25>(x)"
    imputer = "imputed_value_floats = [7.0, 8.0], replaced_value_float = nan"
    yield "imputer", "float[6,2] x", f"z = Sqrt(x) y = ai.onnx.ml.Imputer<{imputer}>(z)"
    imputer = "imputed_value_int64s = [9], replaced_value_int64 = 1"
    yield "imputer_integers", "int64[6,2] x", f"y = ai.onnx.ml.Imputer<{imputer}>(x)"


def sequences() -> Iterator[Case]:
    x = "float[N,7] x"
    places = const("zero", 0) + const("one", 1) + const("two", 2) + const("last", -1)
    ends = "y = SequenceAt(s, zero) y2 = SequenceAt(s, last) y3 = SequenceLength(s)"
    join = "y = ConcatFromSequence<axis = 1>(s)"
    for name, split in (
        ("chunks", "s = SplitToSequence<axis = -1>(x, two)"),
        ("dynamic_chunks", "s = SplitToSequence(x, two)"),
        ("sizes", const("n", [2, 1, 4]) + "s = SplitToSequence<axis = 1>(x, n)"),
        ("rows", "s = SplitToSequence(x)"),
        ("unbound", "s = SplitToSequence<keepdims = 0>(x)"),
        ("unbound_by_ones", "s = SplitToSequence<axis = 1, keepdims = 0>(x, one)"),
    ):
        yield f"sequence_{name}", x, f"{places} {split} {ends}"
    nodes = "n = Shape(x) s = SplitToSequence(w, n)"
    yield "sequence_computed_sizes", f"{x}, float[10] w", f"{places} {nodes} {ends}"
    nodes = (
        "s = SplitToSequence<keepdims = 0>(x) y = ConcatFromSequence<axis = -1, new_axis = 1>(s)"
    )
    yield "sequence_restacked", x, nodes
    edits = """r = Relu(x) e = SequenceEmpty() a = SequenceInsert(e, x)
        b = SequenceInsert(a, w, {0})
        c = SequenceInsert(b, r, last) d = SequenceInsert(c, x) s = SequenceErase(d, {1})"""
    yield "sequence_edited", f"{x}, float[N,2] w", places + edits.format("zero", "two") + join
    nodes = places + "p = Mod(i, two) q = Sub(last, p)" + edits.format("p", "q") + join
    yield "sequence_edited_at_run_time", f"{x}, float[N,2] w, int64 i", nodes
    nodes = """s = SequenceConstruct(x, w, x, w) y = SequenceAt(s, i)
        n = Sub(last, i) y2 = SequenceAt(s, n)"""
    yield "sequence_of_mixed_ranks", f"{x}, float[2] w, int64 i", places + nodes
    nodes = f"""a = SplitToSequence<axis = 1>(x, two) b = SequenceErase(a)
        s = SequenceInsert(b, x) {join}"""
    yield "sequence_split_then_edited", x, places + nodes
    repeat = f"""{places} {const("wide", [7])} go = Cast<to = 9>(one)
        rows = SplitToSequence(x) counts = SplitToSequence(r) n = SequenceLength(rows)
        e = SequenceEmpty<dtype = 1>()
        s = Loop(n, go, e) <
          body = body (int64 i, bool c, seq(float) before) => (bool d, seq(float) after) {{
            row = SequenceAt(rows, i) count = SequenceAt(counts, i)
            shape = Concat<axis = 0>(count, wide) copies = Expand(row, shape)
            after = SequenceInsert(before, copies) d = Identity(c) }}>
        z = ConcatFromSequence<axis = 0>(s) y = MatMul(z, W)"""
    yield "sequence_repeat_interleave", "float[5,7] x, int64[5] r, float[7,2] W", repeat
    nodes = f"""a = SequenceConstruct(x) s, y2 = If(c) <
        then_branch = yes () => (seq(float) t, float[N,7] u) {{
            u = Neg(x) t = SequenceInsert(a, u) }},
        else_branch = no () => (seq(float) f, float[N,7] g) {{
            f = Identity(a) g = Abs(x) }}> {join}"""
    yield "sequence_from_then", x, places + "c = Less(zero, one)" + nodes
    yield "sequence_from_else", f"{x}, int64 i", places + "c = Less(i, zero)" + nodes
    nodes = f"""a = SplitToSequence<axis = 1>(x, two) s = SequenceMap(a, w) <
        body = each (float[N,M] part, float[1] gain) => (float[N,M] scaled) {{
            scaled = Mul(part, gain) }}>
        {join}"""
    yield "sequence_mapped", f"{x}, float[1] w", places + nodes


def doubles() -> Iterator[Case]:
    x, c = "double[1,4,3,4] x", "double[4] G, double[4] B"
    names = (
        "Softmax LogSoftmax LpNormalization GlobalAveragePool Gelu HardSwish Swish Mish Elu "
        "Softplus Sigmoid Tanh ReduceMean ReduceL2 ReduceLogSumExp"
    )
    for name in names.split():
        yield name, x, f"y = {name}(x)"
    yield "Hardmax", x, "t = Constant<value = double {1e9}>() z = Add(x, t) y = Hardmax(z)"
    yield "AveragePool", x, "y = AveragePool<kernel_shape = [2, 3]>(x)"
    yield "LpPool", x, "y = LpPool<kernel_shape = [2, 2], p = 3>(x)"
    pairs = "<kernel_shape = [1, 2], strides = [1, 2]>"
    yield "MaxUnpool", f"{x}, int64[1,4,3,4] i", f"y = MaxUnpool{pairs}(x, i)"
    yield "Conv", f"{x}, double[4,2,2,2] W, {c}", "z = Conv<group = 2>(x, W, B) y = Relu(z)"
    yield "ConvTranspose", f"{x}, double[4,1,2,2] W", "y = ConvTranspose<strides = [2, 1]>(x, W)"
    yield "DeformConv", f"{x}, double[2,4,2,2] W, double[1,8,2,3] d", "y = DeformConv(x, W, d)"
    yield "BatchNormalization", f"{x}, {c}, double[4] P", "y = BatchNormalization(x, G, B, B, P)"
    yield "InstanceNormalization", f"{x}, {c}", "y = InstanceNormalization(x, G, B)"
    nodes = "y = GroupNormalization<num_groups = 2, stash_type = 11>(x, G, B)"
    yield "GroupNormalization", f"{x}, {c}", nodes
    yield "LayerNormalization", f"{x}, {c}", "y = LayerNormalization(x, G, B)"
    yield "RMSNormalization", f"{x}, {c}", "y = RMSNormalization(x, G)"
    yield "LRN", "double[4,4,1,2] x", "y = LRN<size = 4, alpha = 0.5>(x)"
    for mode in ("linear", "cubic"):
        nodes = const("n", [1, 4, 7, 3]) + f'y = Resize<mode = "{mode}">(x, , , n)'
        yield f"Resize_{mode}", x, nodes
        nodes = f'y = GridSample<mode = "{mode}">(x, g)'
        yield f"GridSample_{mode}", f"{x}, double[1,2,3,2] g", nodes
    yield "AffineGrid", "double[1,2,3] t", const("n", [1, 1, 4, 2]) + "y = AffineGrid(t, n)"
    corners = "r = Constant<value = double[1,4] {0.3, 0.7, 2.9, 2.1}>()" + const("b", [0])
    yield "RoiAlign", x, corners + "y = RoiAlign<output_height = 2, sampling_ratio = 2>(x, r, b)"
    for name in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"):
        yield name, f"{x}, int64[1,3,4] i, double[4] P", f"y = {name}(x, i, P)"
    for name, rows in (("RNN", 2), ("GRU", 6), ("LSTM", 8)):
        operands = f"double[3,2,4] x, double[1,{rows},4] W, double[1,{rows},2] R"
        yield name, operands, f"y = {name}<hidden_size = 2>(x, W, R)"
    heads = HEADS.replace("float", "double")
    yield "Attention", f"{heads}, double[3,5] m", "y = Attention<softcap = 2.0>(q, k, v, m)"


EPSILON = float(np.float32(1e-5))
# ONNX's reference implementation computes parts of these in float32.
IN_PYTORCH: dict[str, Callable[..., Any]] = {
    "DeformConv": lambda x, w, d: torchvision.ops.deform_conv2d(x, d, w),
    "Gelu": functional.gelu,
    "GridSample_cubic": partial(functional.grid_sample, mode="bicubic", align_corners=False),
    "GridSample_linear": partial(functional.grid_sample, align_corners=False),
    "HardSwish": functional.hardswish,
    "LayerNormalization": lambda x, g, b: functional.layer_norm(x, [4], g, b, EPSILON),
    "RMSNormalization": lambda x, g, _: functional.rms_norm(x, [4], g, EPSILON),
    "Resize_cubic": partial(functional.interpolate, size=[7, 3], mode="bicubic"),
}


def draw(port: onnx.ValueInfoProto, random: np.random.Generator, case: str) -> NDArray[Any]:
    tensor = port.type.tensor_type
    shape = [dim.dim_value or DYNAMIC_EXTENT for dim in tensor.shape.dim]
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if dtype.name in LEVELS:
        return np.asarray(random.integers(*LEVELS[dtype.name], shape)).astype(dtype)
    if port.name == "S" and "blocked" in case:
        return np.asarray(random.uniform(-0.02, 0.02, shape), dtype)
    if dtype.kind != "f":
        return np.asarray(random.integers(0, 4, shape), dtype)
    return np.asarray(random.uniform(0.5 if port.name.startswith("P") else -1, 1, shape), dtype)


def record(name: str, inputs: str, nodes: str, *, reference: bool) -> None:
    opset = 17 if name == "simplified_norm" else 24
    model = onnx.parser.parse_model(f"{HEADER.format(opset)} g ({inputs}) => () {{ {nodes} }}")
    graph, random = model.graph, np.random.default_rng(zlib.crc32(name.encode()))
    values = {port.name: draw(port, random, name) for port in graph.input}
    values |= {given.name: numpy_helper.to_array(given) for given in graph.initializer}
    del graph.initializer[:]
    operands = list(values.values())
    for port in [port for port in graph.input if port.name[0].isupper()]:
        graph.initializer.append(numpy_helper.from_array(values.pop(port.name), port.name))
        graph.input.remove(port)
    names = sorted(y for node in graph.node for y in node.output if y.rstrip("23") == "y")
    graph.output.extend(onnx.ValueInfoProto(name=y) for y in names)
    options = onnxruntime.SessionOptions()
    # Otherwise it rounds the input of a blocked DequantizeLinear's MatMul to int8.
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "0")
    session: Any = (
        ReferenceEvaluator(model)
        if reference
        else onnxruntime.InferenceSession(model.SerializeToString(), options)
    )
    results = dict(zip(names, map(np.asarray, session.run(names, values)), strict=True))
    if function := IN_PYTORCH.get(name.removeprefix("float64_")):
        results = {"y": function(*map(torch.tensor, operands)).numpy()}
    for port in graph.output:
        y = results[port.name]
        dtype = helper.np_dtype_to_tensor_dtype(y.dtype)
        port.type.CopyFrom(helper.make_tensor_type_proto(dtype, [None] * y.ndim))
    for role, arrays in (("input", values), ("output", results)):
        graph.initializer.extend(
            numpy_helper.from_array(x, f"{role}:{n}") for n, x in arrays.items()
        )
    onnx.save(model, Path(__file__).parent / "recorded" / f"{name}.onnx")


def main() -> None:
    onnxruntime.set_default_logger_severity(3)
    for family in (changed_meanings, fused, blocked, transformers, scikit_learn, sequences):
        for case in family():
            record(*case, reference=False)
    for name, inputs, nodes in doubles():
        record(f"float64_{name}", inputs, nodes, reference=True)


if __name__ == "__main__":
    main()
