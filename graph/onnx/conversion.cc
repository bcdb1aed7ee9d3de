#include "graph/onnx/conversion.h"

#include <algorithm>
#include <utility>

#include "graph/passes/renaming.h"

namespace octet::internal {

std::string Conversion::Add(Operator op, std::vector<std::string> inputs) {
  const std::string hint = absl::StrCat(name_, "/", op.type);
  return builder_.Add(std::move(op), std::move(inputs), hint);
}

std::string Conversion::AddConstant(Tensor value) {
  return builder_.Constant(name_ + "/constant", std::move(value));
}

std::string Conversion::AddScalarLike(float value, const std::string& like) {
  return Add("CastLike", {AddConstant(MakeScalar(value)), like});
}

std::string Conversion::AddExtent(const std::string& value, int64_t axis) {
  Operator op("Shape", {{"start", axis}});
  if (axis != -1) op.Set("end", axis + 1);
  return Add(std::move(op), {value});
}

std::string Conversion::AddPositions(const std::string& extent) {
  return Add("Range", {AddConstant(MakeScalar<int64_t>(0)), Add("Squeeze", {extent, AddInts({0})}),
                       AddConstant(MakeScalar<int64_t>(1))});
}

void Conversion::Become(Operator op, std::vector<std::string> inputs) {
  node.op = std::move(op);
  node.inputs = std::move(inputs);
}

void Conversion::SetInput(size_t index, std::string value) {
  if (node.inputs.size() <= index) node.inputs.resize(index + 1);
  node.inputs[index] = std::move(value);
}

void Conversion::MoveToInput(const std::string& attribute, size_t index) {
  const auto found = node.op.attributes.find(attribute);
  if (found == node.op.attributes.end()) return;
  if (const auto* values = std::get_if<std::vector<int64_t>>(&found->second)) {
    if (!values->empty()) SetInput(index, AddInts(*values));
  } else if (const auto* value = std::get_if<int64_t>(&found->second)) {
    SetInput(index, AddInts({*value}));
  } else {
    return;  // The verifier reports it.
  }
  node.op.attributes.erase(found);
}

void Conversion::Then(Operator op, std::vector<std::string> others) {
  std::string output = std::exchange(node.outputs.front(),
                                     builder_.names().Take(absl::StrCat(name_, "/", node.op.type)));
  others.insert(others.begin(), node.output());
  builder_.graph().nodes.push_back(std::move(node));
  std::string name = builder_.names().Take(absl::StrCat(name_, "/", op.type));
  node = Node(std::move(name), std::move(op), std::move(others), {std::move(output)});
}

const Converter* FindConverter(std::span<const Converter> table, std::string_view type) {
  const auto found = std::ranges::find(table, type, &Converter::type);
  return found == table.end() ? nullptr : &*found;
}

absl::Status ConvertNodes(Graph& graph, NamePool& names,
                          const std::function<absl::Status(Conversion&)>& convert) {
  return EditEachGraph(graph, [&](Graph& each) {
    GraphBuilder builder(each, names);
    for (Node& node : TakeNodes(each)) {
      Conversion conversion(builder, node);
      if (absl::Status status = convert(conversion); !status.ok())
        return WithContext(status, Describe(node));
      each.nodes.push_back(std::move(node));
    }
    return absl::OkStatus();
  });
}

}  // namespace octet::internal
