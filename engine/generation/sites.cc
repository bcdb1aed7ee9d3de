#include "engine/generation/sites.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_map>

#include "engine/lowering/transformer.h"
#include "graph/ops/attention.h"

namespace octet::internal {
namespace {

// A fill this low swallows any score that is added to it, so a Where is the same as adding it.
constexpr float kHighestSwallowingFill = -1e15F;

bool IsOneOf(const Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, node.op.type) > 0;
}

class SiteFinder {
 public:
  explicit SiteFinder(const GraphIndex& index) : index_(index), graph_(index.graph()) {}

  std::vector<AttentionSite> Find() const {
    std::vector<CacheRoute> routes;
    for (size_t input = 0; input < graph_.inputs.size(); ++input) {
      if (std::optional<CacheRoute> route = Follow(input)) routes.push_back(*std::move(route));
    }
    std::unordered_map<const Node*, const CacheRoute*> values;
    for (const CacheRoute& route : routes) {
      const size_t operand = route.reader.operand;
      if (route.reader.node->Is("MatMul") || operand == kAttentionValue ||
          operand == kAttentionPastValue)
        values[route.reader.node] = &route;
    }
    std::vector<AttentionSite> sites;
    for (const CacheRoute& route : routes) {
      AttentionSite site{.query = route.reader.node->input(0), .keys = route};
      const Node* last =
          route.reader.node->Is("MatMul") ? MatchWrittenOut(site) : MatchOperator(site);
      const auto found = values.find(last);
      if (found == values.end() || found->second == &route) continue;
      site.values = *found->second;
      if (site.keys.fresh.empty() != site.values.fresh.empty() ||
          (site.keys.joiner == last) != (site.values.joiner == last))
        continue;
      for (const CacheRoute* each : {&site.keys, &site.values}) {
        if (each->joiner != nullptr) site.nodes.push_back(each->joiner);
        for (const Hop& hop : each->hops) site.nodes.push_back(hop.node);
        site.nodes.push_back(each->reader.node);
      }
      site.halves = site.keys.fresh.empty() && IsOnlyRoundedByRows(index_, last->output());
      sites.push_back(std::move(site));
    }
    return sites;
  }

 private:
  std::vector<const Node*> Readers(const std::string& value) const {
    std::vector<const Node*> readers;
    for (const Node* reader : index_.Consumers(value)) {
      if (!ReadsShapeOnly(*reader)) readers.push_back(reader);
    }
    return readers;
  }

  // The one place where a value's data is read.
  static std::optional<Hop> OnlyHop(const std::vector<const Node*>& readers,
                                    const std::string& value) {
    if (readers.size() != 1 || std::ranges::count(readers[0]->inputs, value) != 1)
      return std::nullopt;
    const std::vector<std::string>& inputs = readers[0]->inputs;
    return Hop{readers[0], static_cast<size_t>(std::ranges::find(inputs, value) - inputs.begin())};
  }

  std::optional<Hop> Next(const std::string& value) const {
    return index_.IsPinned(value) ? std::nullopt : OnlyHop(Readers(value), value);
  }

  static bool Scales(const Hop& hop) {
    return hop.node->Is("Mul") || (hop.node->Is("Div") && hop.operand == 0);
  }

  static bool Rearranges(const Hop& hop) {
    return hop.operand == 0 &&
           IsOneOf(*hop.node, {"Unsqueeze", "Squeeze", "Reshape", "Expand", "Transpose", "Cast"});
  }

  std::optional<float> Scalar(const std::string& value) const {
    const Tensor* constant = graph_.Constant(value);
    if (constant == nullptr || constant->size() != 1 || constant->rank() > 1) return std::nullopt;
    return ToFloats(*constant)[0];
  }

  std::optional<CacheRoute> Follow(size_t input) const {
    const Port& port = graph_.inputs[input];
    if (port.dtype != DType::kFloat32 || !port.shape || port.shape->size() != 4 ||
        index_.IsPinned(port.name))
      return std::nullopt;
    CacheRoute route{.input = input, .past = port.name};
    std::vector<const Node*> readers = Readers(port.name);
    const auto copy = std::ranges::find_if(readers, [&](const Node* reader) {
      return reader->Is("Identity") && index_.IsPinned(reader->output()) &&
             index_.Consumers(reader->output()).empty();
    });
    if (copy != readers.end()) {
      route.joiner = *copy;
      route.present = route.joiner->output();
      readers.erase(copy);
    }
    std::optional<Hop> hop = OnlyHop(readers, port.name);
    if (hop && route.joiner == nullptr) {
      const Node& node = *hop->node;
      for (const std::string& output : node.outputs) {
        if (GrowingAxis(index_, port, output) != 2) continue;
        route.joiner = &node;
        route.present = output;
        route.fresh = node.input(node.Is("Concat") ? 1 : hop->operand - 3);
        if (node.Is("Concat")) {
          hop = OnlyHop(Readers(output), output);
        } else if (!Readers(output).empty()) {
          return std::nullopt;
        }
        break;
      }
    }
    for (; hop && (Rearranges(*hop) || Scales(*hop)); hop = Next(hop->node->output()))
      route.hops.push_back(*hop);
    if (!hop || !(hop->node->Is("MatMul") || hop->node->Is("Attention"))) return std::nullopt;
    route.reader = *hop;
    const bool reads = hop->node == route.joiner || hop->operand == 1 ||
                       (hop->node->Is("Attention") && hop->operand == kAttentionValue);
    return reads ? std::optional(std::move(route)) : std::nullopt;
  }

  // These two return the node that reads the values, or null.
  static const Node* MatchOperator(AttentionSite& site) {
    const Node& node = *site.keys.reader.node;
    const bool joins = site.keys.joiner == &node;
    const auto is_named = [](const std::string& output) { return !output.empty(); };
    site.zero_masked_rows = true;
    const bool plain = node.op.Float("softcap") == 0 && node.input(kAttentionKeyCounts).empty() &&
                       !node.output().empty() && joins != node.input(kAttentionPastKey).empty() &&
                       std::ranges::count_if(node.outputs, is_named) == (joins ? 3 : 1);
    return plain && site.keys.reader.operand == (joins ? kAttentionPastKey : kAttentionKey)
               ? &node
               : nullptr;
  }

  const Node* MatchWrittenOut(AttentionSite& site) const {
    std::optional<Hop> hop = Next(site.keys.reader.node->output());
    const auto take = [&] {
      site.scores.push_back(*hop);
      site.nodes.push_back(hop->node);
      hop = Next(hop->node->output());
    };
    while (hop && Scales(*hop)) take();
    if (hop && hop->node->Is("Where") && hop->operand > 0 &&
        Scalar(hop->node->input(3 - hop->operand)).value_or(0) <= kHighestSwallowingFill)
      take();
    while (hop && hop->node->Is("Add")) take();
    if (!hop || !hop->node->Is("Softmax")) return nullptr;
    if (const int64_t axis = hop->node->op.Int("axis", -1); axis != -1 && axis != 3) return nullptr;
    const std::string& weights = hop->node->output();
    take();
    const std::vector<const Node*> readers = Readers(weights);
    if (readers.size() == 2 && !index_.IsPinned(weights) && readers[0]->Is("IsNaN") &&
        index_.SoleConsumer(readers[0]->output(), "Where") == readers[1] &&
        readers[1]->input(2) == weights && Scalar(readers[1]->input(1)) == 0.0F) {
      site.zero_masked_rows = true;
      site.nodes.insert(site.nodes.end(), readers.begin(), readers.end());
      hop = Next(readers[1]->output());
    }
    if (const Node* scale = index_.Producer(site.query, "Mul");
        scale != nullptr && std::isnormal(Scalar(scale->input(1)).value_or(0))) {
      site.query_scale = *Scalar(scale->input(1));
      site.query = scale->input(0);
    }
    return hop && hop->node->Is("MatMul") && hop->operand == 0 ? hop->node : nullptr;
  }

  const GraphIndex& index_;
  const Graph& graph_;
};

}  // namespace

std::vector<std::string> AttentionSite::Parameters() const {
  std::vector<std::string> parameters;
  for (const std::vector<Hop>* hops : {&keys.hops, &values.hops, &scores}) {
    for (const Hop& hop : *hops) {
      for (const std::string& input : hop.node->inputs) {
        if (!input.empty() && input != hop.from()) parameters.push_back(input);
      }
    }
  }
  if (last().Is("Attention") && !last().input(kAttentionMask).empty())
    parameters.push_back(last().input(kAttentionMask));
  return parameters;
}

bool ReadsShapeOnly(const Node& node) {
  return (FindDefinition(node.op.type)->traits & OpDefinition::kShapeOnly) != 0;
}

int GrowingAxis(const GraphIndex& index, const Port& input, const std::string& output) {
  const Node* node = output.empty() || !index.IsPinned(output) ? nullptr : index.Producer(output);
  if (node == nullptr || !input.shape) return -1;
  absl::StatusOr<int> axis = -1;
  if (node->Is("Concat") && node->inputs.size() == 2 && node->input(0) == input.name)
    axis = NormalizeAxis(node->op.Int("axis"), static_cast<int>(input.shape->size()));
  for (size_t i = 1; node->Is("Attention") && i < std::min<size_t>(node->outputs.size(), 3); ++i) {
    if (node->outputs[i] == output && node->input(i + 3) == input.name && input.shape->size() == 4)
      axis = 2;
  }
  return axis.ok() && *axis >= 0 && (*input.shape)[*axis] < 0 ? *axis : -1;
}

std::vector<AttentionSite> FindAttentionSites(const GraphIndex& index) {
  std::vector<AttentionSite> sites = SiteFinder(index).Find();
  int64_t grown = 0;
  for (const AttentionSite& site : sites) grown += site.keys.fresh.empty() ? 0 : 2;
  int64_t growing = 0;
  for (const Port& port : index.graph().inputs) {
    for (const Node* reader : index.Consumers(port.name)) {
      for (const std::string& output : reader->outputs)
        growing += GrowingAxis(index, port, output) >= 0 ? 1 : 0;
    }
  }
  return grown > 0 && grown == growing ? sites : std::vector<AttentionSite>();
}

}  // namespace octet::internal
