"""Counts a model's multiply-adds, with OpenVINO's shape inference."""

import math
from pathlib import Path

import openvino

from runtimes import Shapes

_BETWEEN_WEIGHTS_AND_LAYER = {"Convert", "Multiply", "Subtract", "Reshape", "Transpose"}


def _node_macs(node: openvino.Node) -> int:
    match node.get_type_name():
        case "Convolution":
            values, each = node.get_output_shape(0), list(node.get_input_shape(1))[1:]
        case "GroupConvolution":
            values, each = node.get_output_shape(0), list(node.get_input_shape(1))[2:]
        case "ConvolutionBackpropData":
            values, each = node.get_input_shape(0), list(node.get_input_shape(1))[1:]
        case "GroupConvolutionBackpropData":
            values, each = node.get_input_shape(0), list(node.get_input_shape(1))[2:]
        case "MatMul":
            depth_axis = -2 if node.get_attributes()["transpose_a"] else -1
            values, each = node.get_output_shape(0), [list(node.get_input_shape(0))[depth_axis]]
        case _:
            return 0
    return math.prod([*values, *each])


def _has_integer_weights(node: openvino.Node) -> bool:
    source = node.input_value(1).get_node()
    while source.get_type_name() in _BETWEEN_WEIGHTS_AND_LAYER:
        source = source.input_value(0).get_node()
    kind = source.get_type_name()
    return bool(kind == "FakeQuantize" or source.get_output_element_type(0).bitwidth == 8)


def _by_node(path: Path, shapes: Shapes) -> list[tuple[int, bool]] | None:
    """Each layer's multiply-adds, and whether they are in int8."""
    try:
        model = openvino.Core().read_model(path)
        model.reshape({name: list(shape) for name, shape in shapes.items()})
        layers = [(node, _node_macs(node)) for node in model.get_ordered_ops()]
    except RuntimeError:
        return None
    return [(macs, _has_integer_weights(node)) for node, macs in layers if macs]


def count(path: Path, shapes: Shapes) -> int | None:
    """Those of convolutions and matrix products, or None if their shapes depend on the data."""
    layers = _by_node(path, shapes)
    return None if layers is None else sum(macs for macs, _ in layers)


def int8_share(path: Path, shapes: Shapes) -> float | None:
    """Of `count`, or None if OpenVINO cannot tell."""
    layers = _by_node(path, shapes)
    if not layers:
        return None
    return sum(macs for macs, int8 in layers if int8) / sum(macs for macs, _ in layers)
