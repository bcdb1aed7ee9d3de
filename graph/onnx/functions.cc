#include "graph/onnx/functions.h"

#include "graph/base/limits.h"
#include "graph/base/status.h"

namespace octet::internal {
namespace {

size_t SerializedBytes(const onnx_FunctionProto* function) {
  size_t bytes = 0;
  onnx_FunctionProto_serialize(function, MakeArena().get(), &bytes);
  return bytes;
}

}  // namespace

FunctionTable::FunctionTable(const onnx_ModelProto* model) {
  for (const auto* function : Repeated(onnx_ModelProto_functions, model)) {
    functions_[{View(onnx_FunctionProto_domain(function)), View(onnx_FunctionProto_name(function)),
                View(onnx_FunctionProto_overload(function))}] = function;
  }
}

const onnx_FunctionProto* FunctionTable::Find(const onnx_NodeProto* node) const {
  const auto found =
      functions_.find({View(onnx_NodeProto_domain(node)), View(onnx_NodeProto_op_type(node)),
                       View(onnx_NodeProto_overload(node))});
  return found == functions_.end() ? nullptr : found->second;
}

absl::StatusOr<FunctionTable::Size> FunctionTable::Measure(NodeProtos nodes, int depth) {
  OCTET_REQUIRE(depth <= kMaxGraphNesting, "subgraphs and functions nest deeper than the limit of ",
                kMaxGraphNesting);
  Size total;
  const auto add = [&](const absl::StatusOr<Size>& part) {
    OCTET_RETURN_IF_ERROR(part.status());
    total.nodes += part->nodes;
    total.inlined_bytes += part->inlined_bytes;
    OCTET_REQUIRE(total.nodes <= kMaxNodes, "the model has more nodes than the limit of ",
                  kMaxNodes);
    OCTET_REQUIRE(total.inlined_bytes <= kMaxMessageBytes,
                  "inlining the model's functions would take over 2 GiB");
    return absl::OkStatus();
  };
  OCTET_RETURN_IF_ERROR(add(Size{.nodes = std::ssize(nodes)}));
  for (const auto* node : nodes) {
    if (const auto* function = Find(node)) OCTET_RETURN_IF_ERROR(add(Measure(function, depth + 1)));
    for (const auto* attribute : Repeated(onnx_NodeProto_attribute, node)) {
      if (const auto* graph = onnx_AttributeProto_g(attribute))
        OCTET_RETURN_IF_ERROR(add(Measure(Repeated(onnx_GraphProto_node, graph), depth + 1)));
    }
  }
  return total;
}

absl::StatusOr<FunctionTable::Size> FunctionTable::Measure(const onnx_FunctionProto* function,
                                                           int depth) {
  if (const auto [entry, added] = sizes_.try_emplace(function); !added) {
    OCTET_REQUIRE(entry->second.has_value(), "function '", View(onnx_FunctionProto_name(function)),
                  "' is recursive, which ONNX forbids");
    return *entry->second;
  }
  OCTET_ASSIGN_OR_RETURN(Size size, Measure(Repeated(onnx_FunctionProto_node, function), depth));
  size.inlined_bytes += SerializedBytes(function);
  sizes_[function] = size;
  return size;
}

}  // namespace octet::internal
