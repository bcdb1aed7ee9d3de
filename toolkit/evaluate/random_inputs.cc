#include "toolkit/evaluate/random_inputs.h"

#include <algorithm>
#include <random>

#include "absl/strings/match.h"
#include "graph/ir/index.h"
#include "quant/samples/decoder.h"
#include "toolkit/data/inputs.h"

namespace octet::internal {
namespace {

constexpr int64_t kImageSide = 224;
constexpr int64_t kSequenceLength = 128;

using Extents = std::map<std::string, int64_t>;

std::string DimensionName(const Port& port, size_t axis) {
  return axis < port.dimension_names.size() ? port.dimension_names[axis] : "";
}

int64_t UsualExtent(const Port& port, size_t axis, int64_t batch) {
  const Shape& shape = *port.shape;
  // A recurrent state is [layers, batch, width].
  const bool is_state = shape.size() == 3 && axis == 1 && shape[0] > 1;
  if (axis == 0 || is_state || absl::StrContainsIgnoreCase(DimensionName(port, axis), "batch")) {
    return std::max<int64_t>(batch, 1);
  }
  if (shape.size() != 4) return kSequenceLength;
  return axis == 1 && shape[3] != 1 && shape[3] != 3 ? 3 : kImageSide;
}

absl::StatusOr<Shape> CompleteShape(const Port& port, const Extents& named, int64_t batch) {
  OCTET_REQUIRE(port.shape, "input '", port.name, "' declares no shape; give --shape ", port.name,
                "=1x...");
  Shape shape = *port.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    const auto known = named.find(DimensionName(port, axis));
    shape[axis] = known != named.end() ? known->second : UsualExtent(port, axis, batch);
  }
  return shape;
}

// The rows of the smallest constant table that `value` indexes; 0 if there is none.
int64_t TableRows(const GraphIndex& index, const std::string& value) {
  int64_t rows = 0;
  for (const Node* node : index.Consumers(value)) {
    const bool blocked = node->Is("BlockedGather");
    if (!blocked && (!node->Is("Gather") || node->input(1) != value || node->op.Int("axis") != 0))
      continue;
    const Node* dequantize = index.Producer(node->input(0), "DequantizeLinear");
    const Tensor* table =
        index.graph().Constant((dequantize ? dequantize : node)->input(blocked ? 1 : 0));
    if (table == nullptr || table->rank() == 0) continue;
    const int64_t count = node->op.Int("rows", table->shape()[0]);
    rows = rows == 0 ? count : std::min(rows, count);
  }
  return rows;
}

void Fill(Tensor& tensor, const std::string& name, int64_t table_rows, std::mt19937& random) {
  const DType dtype = tensor.dtype();
  const bool is_mask = absl::StrContainsIgnoreCase(name, "mask");
  const double constant = !is_mask && absl::StrContainsIgnoreCase(name, "type") ? 0 : 1;
  const int64_t choices = table_rows > 0 ? table_rows : IsByte(dtype) && !is_mask ? 256 : 0;
  Tensor values = Tensor::Uninitialized(DType::kFloat64, tensor.shape());
  for (double& value : values.values<double>()) {
    value = choices > 0 ? static_cast<double>(random() % choices) : constant;
    if (IsFloat(dtype) && !is_mask) value = static_cast<double>(random()) * 0x1p-32;
  }
  CastInto(values, tensor);
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> RandomInputs(const Graph& graph,
                                                 std::span<const InputShape> shapes,
                                                 int64_t batch) {
  std::map<std::string, Shape> given;
  Extents named;
  for (const auto& [name, shape] : shapes) {
    const bool is_lone = name.empty() && graph.inputs.size() == 1;
    const auto port =
        is_lone ? graph.inputs.begin() : std::ranges::find(graph.inputs, name, &Port::name);
    OCTET_REQUIRE(port != graph.inputs.end(), "has no input '", name,
                  "'; `octet inspect` lists the inputs");
    OCTET_REQUIRE(Fits(*port, shape), "input '", port->name, "' takes ", Describe(*port), ", not ",
                  ToString(shape), "; give a shape that fits");
    given[port->name] = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      named[DimensionName(*port, axis)] = shape[axis];
  }
  named.erase("");
  // A shape that is given for one of a decoder's other inputs sets those of the rest.
  const bool has_cache_shapes = std::ranges::any_of(graph.inputs, [&](const Port& port) {
    return given.contains(port.name) && FollowsFromTokenIds(graph.inputs, port);
  });
  const GraphIndex index(graph);
  std::mt19937 random;
  std::vector<Tensor> tensors;
  for (const Port& port : graph.inputs) {
    if (!given.contains(port.name) && !has_cache_shapes &&
        FollowsFromTokenIds(graph.inputs, port)) {
      tensors.emplace_back();
      continue;
    }
    if (!given.contains(port.name)) {
      OCTET_ASSIGN_OR_RETURN(given[port.name], CompleteShape(port, named, batch));
    }
    OCTET_ASSIGN_OR_RETURN(tensors.emplace_back(), AllocateTensor(port.dtype, given[port.name]));
    Fill(tensors.back(), port.name, TableRows(index, port.name), random);
  }
  OCTET_RETURN_IF_ERROR(CompleteDecoderCall(graph.inputs, tensors));
  return tensors;
}

}  // namespace octet::internal
