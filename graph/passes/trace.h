// Following a graph through the passes, for developers. docs/architecture.md has the variables.
#ifndef OCTET_GRAPH_PASSES_TRACE_H_
#define OCTET_GRAPH_PASSES_TRACE_H_

#include <span>
#include <string>
#include <string_view>

#include "graph/passes/fusion_groups.h"

namespace octet::internal {

// With OCTET_VERIFY_PASSES, verifies the graph. With OCTET_DUMP, writes it to that folder.
absl::Status AfterPass(std::string_view pass, const Graph& graph);

// One line for each group, which ends with why the next node did not join it.
std::string ExplainFusion(const GraphIndex& index, std::span<const FusionGroup> groups,
                          const ShapeLookup& shape_of);

// With OCTET_DUMP, writes those lines to that folder.
void DumpFusion(const GraphIndex& index, std::span<const FusionGroup> groups,
                const ShapeLookup& shape_of);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_PASSES_TRACE_H_
