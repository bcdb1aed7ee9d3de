#include "graph/passes/trace.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "graph/base/files.h"
#include "graph/ir/printer.h"
#include "graph/ir/verifier.h"

namespace octet::internal {
namespace {

constexpr char kDumpVariable[] = "OCTET_DUMP";

absl::Status Dump(std::string_view name, const std::string& text) {
  static std::atomic<int> count = 0;
  return WriteFile(absl::StrFormat("%s/%04d-%s.txt", std::getenv(kDumpVariable), count++, name),
                   text);
}

std::string WhyAddDeclines(const GraphIndex& index, const FusionGroup& group, const Node& add,
                           const ShapeLookup& shape_of) {
  const std::string& other = add.input(add.input(0) == group.output() ? 1 : 0);
  if (other == group.output()) return "it adds the result to itself";
  if (index.graph().Constant(other) != nullptr) {
    return group.post_shift.empty() && !group.residual_last
               ? "its constant is neither a scalar nor one for each channel"
               : "the group has no place left for a shift";
  }
  if (!group.residual.empty()) return "the group has a residual already";
  if (shape_of(other) == nullptr || shape_of(group.output()) == nullptr)
    return "the shapes are not known";
  return "a residual must have the shape of the layer's output";
}

std::string WhyItEnds(const GraphIndex& index, const FusionGroup& group,
                      std::span<const FusionGroup> groups, const ShapeLookup& shape_of) {
  const Node* next = index.SoleConsumer(group.output());
  if (next == nullptr)
    return absl::StrCat("'", group.output(), "' is an output, or has several readers");
  const auto owner = std::ranges::find_if(
      groups, [&](const FusionGroup& other) { return std::ranges::count(other.nodes, next) > 0; });
  std::string why = "no layer's kernel computes it";
  if (owner != groups.end()) {
    why = &owner->layer() == next ? "it is a layer itself"
                                  : absl::StrCat("it joins '", owner->layer().name, "'");
  } else if (next->Is("Add")) {
    why = WhyAddDeclines(index, group, *next, shape_of);
  } else if (next->Is("Mul")) {
    why = "only one constant factor for each channel fuses, before a shift or a last residual";
  } else if (AsActivation(next->op, ConstantInputs(index.graph(), *next))) {
    why = "only one activation fuses, before a scale, a shift or a last residual";
  }
  return absl::StrCat(Describe(*next), " stays apart: ", why);
}

}  // namespace

absl::Status AfterPass(std::string_view pass, const Graph& graph) {
  if (std::getenv(kDumpVariable) != nullptr) OCTET_RETURN_IF_ERROR(Dump(pass, ToString(graph)));
  if (std::getenv("OCTET_VERIFY_PASSES") == nullptr) return absl::OkStatus();
  const absl::Status status = Verify(graph);
  return status.ok() ? status
                     : absl::InternalError(absl::StrCat("after ", pass, ": ", status.message()));
}

std::string ExplainFusion(const GraphIndex& index, std::span<const FusionGroup> groups,
                          const ShapeLookup& shape_of) {
  std::string text;
  for (const FusionGroup& group : groups) {
    absl::StrAppend(&text, group.layer().name, ":");
    for (const Node* node : group.nodes) absl::StrAppend(&text, " ", node->op.type);
    absl::StrAppend(&text, "; ", WhyItEnds(index, group, groups, shape_of), "\n");
  }
  return text;
}

void DumpFusion(const GraphIndex& index, std::span<const FusionGroup> groups,
                const ShapeLookup& shape_of) {
  // A folder that cannot be written has already failed the first pass.
  if (std::getenv(kDumpVariable) != nullptr && !groups.empty())
    Dump("fusion", ExplainFusion(index, groups, shape_of)).IgnoreError();
}

}  // namespace octet::internal
