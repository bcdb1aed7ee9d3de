#include "graph/onnx/fields.h"

#include <algorithm>
#include <string>
#include <vector>

#include "graph/base/limits.h"

namespace octet::internal {
namespace {

template <typename T>
std::vector<T> ToVector(std::span<const T> values) {
  return {values.begin(), values.end()};
}

// Early exporters left the type out.
int AttributeType(const onnx_AttributeProto* proto) {
  if (onnx_AttributeProto_type(proto) != onnx_AttributeProto_UNDEFINED)
    return onnx_AttributeProto_type(proto);
  if (onnx_AttributeProto_has_f(proto)) return onnx_AttributeProto_FLOAT;
  if (onnx_AttributeProto_has_i(proto)) return onnx_AttributeProto_INT;
  if (onnx_AttributeProto_has_s(proto)) return onnx_AttributeProto_STRING;
  if (onnx_AttributeProto_has_t(proto)) return onnx_AttributeProto_TENSOR;
  if (!Repeated(onnx_AttributeProto_floats, proto).empty()) return onnx_AttributeProto_FLOATS;
  if (!Repeated(onnx_AttributeProto_strings, proto).empty()) return onnx_AttributeProto_STRINGS;
  return onnx_AttributeProto_INTS;
}

absl::Status ReadShape(const onnx_TensorShapeProto* proto, Port& port) {
  const auto dims = Repeated(onnx_TensorShapeProto_dim, proto);
  OCTET_REQUIRE(dims.size() <= kMaxRank, "it has ", dims.size(), " axes, over the limit of ",
                kMaxRank);
  Shape& shape = port.shape.emplace();
  for (const auto* dim : dims) {
    const bool fixed = onnx_TensorShapeProto_Dimension_has_dim_value(dim);
    shape.push_back(fixed ? std::max<int64_t>(onnx_TensorShapeProto_Dimension_dim_value(dim), -1)
                          : -1);
    const std::string_view name = View(onnx_TensorShapeProto_Dimension_dim_param(dim));
    // Some exporters give these to every dynamic axis, without meaning that they are equal.
    if (name.empty() || name == "?" || name == "None" || name == "-1") continue;
    port.dimension_names.resize(dims.size());
    port.dimension_names[shape.size() - 1] = name;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Attribute> ReadAttribute(const onnx_AttributeProto* proto, TensorReader& tensors) {
  switch (AttributeType(proto)) {
    case onnx_AttributeProto_FLOAT:
      return onnx_AttributeProto_f(proto);
    case onnx_AttributeProto_INT:
      return onnx_AttributeProto_i(proto);
    case onnx_AttributeProto_STRING:
      return std::string(View(onnx_AttributeProto_s(proto)));
    case onnx_AttributeProto_FLOATS:
      return ToVector(Repeated(onnx_AttributeProto_floats, proto));
    case onnx_AttributeProto_INTS:
      return ToVector(Repeated(onnx_AttributeProto_ints, proto));
    case onnx_AttributeProto_STRINGS: {
      std::vector<std::string> strings;
      for (upb_StringView each : Repeated(onnx_AttributeProto_strings, proto))
        strings.emplace_back(View(each));
      return strings;
    }
    case onnx_AttributeProto_TENSOR:
      return tensors.Read(onnx_AttributeProto_t(proto));
    case onnx_AttributeProto_SPARSE_TENSOR:
      return tensors.Read(onnx_AttributeProto_sparse_tensor(proto));
    case onnx_AttributeProto_GRAPH:
      return Invalid("its graph is missing");
    default:
      return Unsupported(
          "attributes that hold types, or lists of tensors or graphs, are not supported");
  }
}

absl::StatusOr<Tensor> ConstantValue(const Operator& op) {
  OCTET_REQUIRE(op.attributes.size() == 1, "a Constant needs exactly one value");
  const Attribute& value = op.attributes.begin()->second;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* number = std::get_if<float>(&value)) return MakeScalar(*number);
  if (const auto* number = std::get_if<int64_t>(&value)) return MakeScalar(*number);
  if (const auto* numbers = std::get_if<std::vector<float>>(&value)) return MakeVector(*numbers);
  if (const auto* numbers = std::get_if<std::vector<int64_t>>(&value)) return MakeVector(*numbers);
  return Unsupported("type string is not supported");
}

absl::StatusOr<Port> ReadPort(const onnx_ValueInfoProto* proto, bool of_subgraph) {
  Port port{.name = std::string(View(onnx_ValueInfoProto_name(proto)))};
  const onnx_TypeProto* type = onnx_ValueInfoProto_type(proto);
  if (type == nullptr) return port;
  if (onnx_TypeProto_has_sequence_type(type) && !of_subgraph) {
    return Unsupported(
        "type sequence is not supported for a model's inputs and outputs; export "
        "the model with tensors there");
  }
  if (onnx_TypeProto_has_optional_type(type)) return Unsupported("type optional is not supported");
  if (onnx_TypeProto_has_map_type(type)) return Unsupported("type map is not supported");
  if (onnx_TypeProto_has_sparse_tensor_type(type))
    return Unsupported("type sparse_tensor is not supported");
  const onnx_TypeProto_Tensor* tensor = onnx_TypeProto_tensor_type(type);
  if (tensor == nullptr) return port;
  if (const int32_t element = onnx_TypeProto_Tensor_elem_type(tensor); element != 0) {
    OCTET_ASSIGN_OR_RETURN(port.dtype, ReadElementType(element));
  }
  if (const auto* shape = onnx_TypeProto_Tensor_shape(tensor))
    OCTET_RETURN_IF_ERROR(ReadShape(shape, port));
  return port;
}

}  // namespace octet::internal
