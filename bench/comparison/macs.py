"""Counts a model's multiply-adds, with OpenVINO's shape inference."""

import math
from pathlib import Path

import openvino

from runtimes import Shapes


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


def count(path: Path, shapes: Shapes) -> int | None:
    """Those of convolutions and matrix products, or None if their shapes depend on the data."""
    model = openvino.Core().read_model(path)
    model.reshape({name: list(shape) for name, shape in shapes.items()})
    try:
        return sum(map(_node_macs, model.get_ordered_ops()))
    except RuntimeError:
        return None
